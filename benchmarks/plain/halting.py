"""ACT and PonderNet with masks: the whole batch goes on until its last example has halted."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.plain.nets import PlainNet, Recurrent


class Step(NamedTuple):
    state: Any
    halting: Tensor
    """The halting unit's output for each example."""


def steps_on(net: PlainNet, state: Any, context: Tensor, cap: int) -> Iterator[Step]:
    unit, bias = (net.weights[f"trained_by.halting_unit.{name}"] for name in ("weight", "bias"))
    first = later = context
    if isinstance(net, Recurrent):
        first, later = (functional.pad(context, (0, 1), value=flag) for flag in (1, 0))
    for done in range(cap):
        state = net.step(state, later if done else first)
        features = state[0] if isinstance(net, Recurrent) else state.flatten(2).mean(dim=2)
        yield Step(state, (features @ unit + bias).sigmoid())


class Pondered(NamedTuple):
    logits: Tensor
    cost: Tensor
    """The sum over each example's tokens of N + R."""
    reached_cap: bool


def ponder(net: PlainNet, inputs: Tensor, cap: int, draws: Tensor | None = None) -> Pondered:
    """Run ACT, or with `draws` stop at PonderNet's drawn step and mix nothing."""
    carried, context = net.start(inputs)
    is_sequence = isinstance(net, Recurrent)
    present, cost, logits, reached_cap = net.problem.present(inputs), torch.zeros(()), [], False
    for index, token in enumerate(context if is_sequence else [context]):
        running, left = present[:, index], torch.ones(len(inputs))
        states, weights = [], []
        for number, (state, output) in enumerate(steps_on(net, carried, token, cap), start=1):
            if draws is None:
                halts = running & ((left - output <= net.settings.epsilon) | (number == cap))
                weights.append(torch.where(halts, left, output) * running)
            else:
                output = left * output
                halts = running & ((left - output <= draws[:, index]) | (number == cap))
                weights.append(halts.float())
            states.append(state)
            cost, left = cost + running + left * halts, left - output
            running = running & ~halts
            if not running.any():
                break
        reached_cap |= number == cap
        logits.append(weighted(weights, [net.read(state) for state in states]))
        if is_sequence:
            carried = tuple(weighted(weights, list(parts)) for parts in zip(*states, strict=True))
    return Pondered(torch.stack(logits, dim=2) if is_sequence else logits[0], cost, reached_cap)


def weighted(weights: list[Tensor], values: list[Tensor]) -> Tensor:
    shape = -1, *[1] * (values[0].dim() - 1)
    terms = [weight.view(shape) * value for weight, value in zip(weights, values, strict=True)]
    return sum(terms[1:], terms[0])


def ponder_net_loss(net: PlainNet, inputs: Tensor, targets: Tensor) -> Tensor:
    """Return the loss of an example with one token: a vector, a string or a grid."""
    first, context = net.start(inputs)
    if isinstance(net, Recurrent):
        context, targets = context[0], targets[:, 0]
    left, chances, losses = torch.ones(len(inputs)), [], []
    for state, output in steps_on(net, first, context, net.settings.max_iters):
        by_position = functional.cross_entropy(net.read(state), targets, reduction="none")
        losses.append(by_position.flatten(1).mean(dim=1))
        chances.append(left * output)
        remainder, left = left, left * (1 - output)
        if left.max() < 0.05:
            break
    p = torch.stack([*chances[:-1], remainder])
    prior = (1 - net.settings.ponder_prior) ** torch.arange(len(p))
    divergence = (p * (p.log() - (prior / prior.sum()).log()[:, None])).sum(dim=0)
    return torch.mean((p * torch.stack(losses)).sum(dim=0) + net.settings.tau * divergence)
