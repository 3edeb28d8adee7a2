"""The losses and the training loop. It reads the head only where a loss needs it."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.plain.evaluation import advance, solved, wrong_at_the_end
from benchmarks.plain.halting import ponder, ponder_net_loss
from benchmarks.plain.nets import PlainNet, Recurrent
from dtcore.data import Splits, epoch_stream
from dtcore.devices.transfer import tensors
from dtcore.methods.progressive import Unroll
from dtcore.train.batches import Batches

CPU = torch.device("cpu")


def plain_epochs(net: PlainNet, splits: Splits) -> Iterator[tuple[float, float]]:
    """Train with Adam at a constant rate, and validate. Yield each epoch's seconds and loss."""
    settings = net.settings
    optimizer = torch.optim.Adam(net.parameters(), settings.lr, weight_decay=settings.weight_decay)
    carry = Carry(net) if settings.method and settings.carry else None
    for epoch in itertools.count():
        began, stream, losses = time.perf_counter(), epoch_stream(settings, epoch), []
        net.train()
        for inputs, targets in Batches(settings, splits.train, CPU).epoch(stream, epoch):
            inputs, unroll = inputs.contiguous(), Unroll.draw(settings.max_iters, stream)
            if settings.halting == "ponder":  # dtsweep draws a step to answer with.
                stream.random_raw(len(inputs))
            loss = carry.loss(inputs, targets) if carry else loss_of(net, inputs, targets, unroll)
            losses.append(descend(net, optimizer, loss))
        inputs, targets = tensors(splits.validation, CPU)
        depth = settings.max_iters * (settings.segments if carry else 1)
        wrong_at_the_end(net.eval(), inputs.contiguous(), targets, depth)
        yield time.perf_counter() - began, sum(losses) / len(losses)


def descend(net: PlainNet, optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    if net.settings.clip is not None:
        nn.utils.clip_grad_norm_(net.parameters(), net.settings.clip)
    optimizer.step()
    return loss.item()


def cross_entropy(net: PlainNet, logits: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
    smoothing, scored = net.settings.label_smoothing, net.problem.scored(inputs)
    losses = functional.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)
    if scored is None:
        return losses.mean()
    return (losses * scored).sum() / (len(inputs) if isinstance(net, Recurrent) else scored.sum())


def loss_of(net: PlainNet, inputs: Tensor, targets: Tensor, unroll: Unroll) -> Tensor:
    settings = net.settings
    if settings.halting == "ponder":
        return ponder_net_loss(net, inputs, targets)
    if settings.halting == "act":
        logits, cost, _ = ponder(net, inputs, settings.max_iters)
        return cross_entropy(net, logits, inputs, targets) + cost.mean().mul(settings.tau)
    if isinstance(net, Recurrent):
        return cross_entropy(net, net.read_all_tokens(inputs), inputs, targets)

    first_state, context = net.start(inputs)

    def after(state: Any, iterations: int) -> Tensor:
        logits = net.read(advance(net, state, context, iterations))
        return cross_entropy(net, logits, inputs, targets)

    loss = torch.zeros(())
    if settings.alpha < 1:
        loss = loss + (1 - settings.alpha) * after(first_state, settings.max_iters)
    if settings.alpha > 0:
        with torch.no_grad():
            state = advance(net, first_state, context, unroll.n)
        loss = loss + settings.alpha * after(state, unroll.k)
    return loss


class Carry:
    """Keeps each example and its state for the next update, until it is right."""

    def __init__(self, net: PlainNet) -> None:
        self.net, self.held = net, list[Tensor]()
        self.segments = torch.zeros(net.settings.batch_size, dtype=torch.long)

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        net, settings = self.net, self.net.settings
        inputs, targets = self._held_or(0, inputs), self._held_or(1, targets)
        state, context = net.start(inputs)
        state = advance(net, self._held_or(2, state), context, settings.max_iters)
        logits = net.read(state)
        is_wrong = ~solved(net, logits.detach(), inputs, targets)
        self.segments = (self.segments + 1) % settings.segments * is_wrong
        self.held = [inputs, targets, state.detach()]
        return cross_entropy(net, logits, inputs, targets)

    def _held_or(self, index: int, new: Tensor) -> Tensor:
        stays = (self.segments > 0).view(-1, *[1] * (new.dim() - 1))
        return torch.where(stays, self.held[index], new) if self.held else new
