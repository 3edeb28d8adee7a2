"""The training loop.

An epoch's randomness and rate are functions of the seed and the epoch's number. So the weights, the
optimizer and the history are all the state there is, and a resumed run equals an uninterrupted one.
"""

import copy
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dtcore.checkpoint import Checkpoint, CheckpointError
from dtcore.config import Settings
from dtcore.conflicts import conflicts
from dtcore.data import FIXED_SAMPLE, Examples, Splits, epoch_size, shuffled, splits_for
from dtcore.evaluate import evaluate
from dtcore.halting import think, thresholds
from dtcore.hardware import computing_in, tensors
from dtcore.history import Epoch
from dtcore.loss import Unroll, training_loss
from dtcore.networks import Network, build_network
from dtcore.optim import build_optimizer, learning_rate, set_rate
from dtcore.penalty import Penalty


def train(
    settings: Settings,
    splits: Splits | None = None,
    *,
    device: str | torch.device = "cpu",
    path: str | Path | None = None,
) -> Checkpoint:
    """Train a run to its end, on generated data unless `splits` are given.

    With `path`, a checkpoint is kept there after every epoch, and resumed if it exists.
    """
    for conflict in conflicts(settings):
        raise ValueError(" ".join(conflict))
    file = None if path is None else Path(path)
    checkpoint = Checkpoint.load(file) if file and file.exists() else None
    if checkpoint and replace(checkpoint.settings, recompute=settings.recompute) != settings:
        raise CheckpointError(f"{path} holds a run with other settings. Choose another path.")
    epochs = train_epochs(settings, splits or splits_for(settings), device, checkpoint)
    for checkpoint in epochs:
        if file:
            checkpoint.save(file)
    assert checkpoint is not None
    return checkpoint


def train_epochs(
    settings: Settings, splits: Splits, device: str | torch.device, resume: Checkpoint | None = None
) -> Iterator[Checkpoint]:
    """Yield the run after each epoch that it still lacks."""
    if resume and resume.finished:
        return
    examples = epoch_size(settings) if settings.fresh_examples else len(splits.train)
    if settings.batch_size > examples:
        raise ValueError(f"batch_size is more than the {examples} training examples.")
    network = build_network(settings).to(device)
    optimizer = build_optimizer(network, settings)
    history, best = (resume.history, resume.best) if resume else ((), _weights(network))
    if resume:
        network.load_state_dict(resume.last)
        optimizer.load_state_dict(copy.deepcopy(resume.optimizer))

    def accuracy(examples: Examples) -> float:
        depth = settings.max_iters
        return evaluate(network, settings, examples, depth, first=depth).accuracy[0]

    for epoch in range(len(history), settings.epochs):
        began, rate = time.perf_counter(), learning_rate(settings, epoch)
        set_rate(optimizer, rate)
        penalty = Penalty(settings, history)
        means = _one_pass(network, optimizer, settings, splits.train, epoch, penalty)
        loss, grad_norm, steps = means
        last = _weights(network)

        diverged = loss is None or not all(weight.isfinite().all() for weight in last.values())
        score = None if diverged else accuracy(splits.validation)
        if score is not None and all(score >= (past.val_accuracy or 0) for past in history):
            best = last
        complete = not diverged and epoch + 1 == settings.epochs
        fit = accuracy(splits.train[:FIXED_SAMPLE]) if complete else None

        seconds = time.perf_counter() - began
        history += (
            Epoch(
                epoch=epoch,
                loss=loss,
                grad_norm=grad_norm,
                lr=rate,
                val_accuracy=score,
                seconds=seconds,
                steps=steps if settings.act else None,
                tau=penalty.tau if settings.act else None,
            ),
        )
        yield Checkpoint(
            settings=settings,
            history=history,
            last=last,
            best=best,
            optimizer={} if diverged or complete else copy.deepcopy(optimizer.state_dict()),
            diverged=diverged,
            train_accuracy=fit,
        )
        if diverged:
            return


def update(
    network: Network,
    optimizer: torch.optim.Optimizer,
    settings: Settings,
    batch: Examples,
    unroll: Unroll,
    penalty: Penalty | None = None,
    stream: np.random.BitGenerator | None = None,
) -> Tensor:
    """Take one step. Returns the loss, the gradient's norm and ACT's mean steps, on the device."""
    device = next(network.parameters()).device
    inputs, targets = tensors(batch, device)
    thought, steps, tau = None, inputs.new_zeros(()), 0.0
    with computing_in(settings.precision, device):
        if settings.act or settings.recurrent:
            threshold = thresholds(settings, inputs, stream or np.random.PCG64(0))
            thought = think(network, settings, inputs, threshold, settings.max_iters)
        if settings.act and thought:
            steps = thought.steps.sum() / thought.steps.count_nonzero()
            tau = (penalty or Penalty(settings)).for_batch(float(steps))
        loss = training_loss(network, settings, inputs, targets, unroll, thought, tau)
    optimizer.zero_grad(set_to_none=True)  # A parameter that gets no gradient is not updated.
    torch.autograd.backward(loss)
    reached = [p for p in network.parameters() if p.grad is not None]
    norm = torch.nn.utils.get_total_norm([p.grad for p in reached if p.grad is not None])
    if settings.clip is not None:
        torch.nn.utils.clip_grads_with_norm_(reached, settings.clip, norm)
    optimizer.step()
    return torch.stack([loss.detach(), norm, steps])


def _one_pass(
    network: Network,
    optimizer: torch.optim.Optimizer,
    settings: Settings,
    examples: Examples,
    epoch: int,
    penalty: Penalty,
) -> list[float | None]:
    """The means of what `update` returns, each None unless it is finite."""
    stream = np.random.PCG64(np.random.SeedSequence(settings.seed, spawn_key=(epoch,)))
    network.train()
    measured = []
    for batch in _batches(settings, examples, stream):
        unroll = Unroll.draw(settings.max_iters, stream)
        measured.append(update(network, optimizer, settings, batch, unroll, penalty, stream))
    means = torch.stack(measured).mean(dim=0).tolist()
    return [mean if math.isfinite(mean) else None for mean in means]


def _batches(
    settings: Settings, examples: Examples, stream: np.random.BitGenerator
) -> Iterator[Examples]:
    size = settings.batch_size
    if settings.fresh_examples:
        for _ in range(epoch_size(settings) // size):
            yield examples.fresh(settings.train_data, size, stream)
    else:
        whole_batches = len(examples) // size * size
        yield from examples[shuffled(len(examples), stream)[:whole_batches]].batches(size)


def _weights(network: Network) -> dict[str, Tensor]:
    return {name: weight.to("cpu", copy=True) for name, weight in network.state_dict().items()}
