"""A net's answer to a batch at each iteration. Under ACT, that is its answer with such a cap."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.halting import ponder, think, weighed
from dtcore.networks import Network
from dtcore.problems import problem_of


class Answer(NamedTuple):
    """Valid until the next one is asked for."""

    logits: Tensor
    steps: Tensor
    """`[batch, tokens]`."""


def answers(
    network: Network, settings: Settings, inputs: Tensor, threshold: Tensor, first: int, last: int
) -> Iterator[Answer]:
    """For iterations `first` to `last`. It ends early once every example has halted."""
    if settings.recurrent:
        return _of_sequences(network, settings, inputs, threshold, first, last)
    if settings.act:
        return _of_one_token(network, settings, inputs, threshold, first, last)
    return _by_count(network, inputs, first, last)


def _by_count(network: Network, inputs: Tensor, first: int, last: int) -> Iterator[Answer]:
    state, context = network.start(inputs)
    state = network.advance(state, context, 0, first - 1)
    for done in range(first - 1, last):
        state = network.step(state, context, done)
        yield Answer(network.read(state), inputs.new_full((len(inputs), 1), done + 1))


def _of_one_token(
    network: Network, settings: Settings, inputs: Tensor, threshold: Tensor, first: int, last: int
) -> Iterator[Answer]:
    """One pass gives every cap: a cap hands the step all the weight that is not yet spent."""
    batch, scored = len(inputs), problem_of(settings).scored(inputs)
    everyone = torch.arange(batch, device=inputs.device)
    each = ponder(
        network, settings, everyone, *network.start(inputs), scored, threshold[:, 0], last
    )
    unspent, steps = inputs.new_ones(batch), inputs.new_zeros(batch, 1)
    for cap, step in enumerate(each, start=1):
        logits = network.read(step.state)
        if cap == 1:
            mixed = torch.zeros_like(logits)
        steps[step.rows] = cap
        if cap >= first or step.ends.all():
            yield Answer(mixed.index_add(0, step.rows, weighed(logits, unspent[step.rows])), steps)
        mixed.index_add_(0, step.rows, weighed(logits, step.weight))
        unspent[step.rows] -= step.weight


def _of_sequences(
    network: Network, settings: Settings, inputs: Tensor, threshold: Tensor, first: int, last: int
) -> Iterator[Answer]:
    """A cap changes the state that later tokens get, so the examples that met it start again."""
    logits, steps, _ = think(network, settings, inputs, threshold, first)
    yield Answer(logits, steps)
    for cap in range(first + 1, last + 1):
        if not (cut := steps.amax(dim=1) == cap - 1).any():
            return
        logits[cut], steps[cut], _ = think(network, settings, inputs[cut], threshold[cut], cap)
        yield Answer(logits, steps)
