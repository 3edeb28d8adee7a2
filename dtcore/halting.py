"""Adaptive Computation Time (Graves 2016), for any network.

An example that halts leaves the batch, so nothing is computed for it and it affects no other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.networks import Network
from dtcore.problems import problem_of


class Step(NamedTuple):
    """One step on a token. Each field has an entry for each example that took it."""

    rows: Tensor
    """Their places in the batch."""
    state: Tensor
    weight: Tensor
    remainder: Tensor
    """1 less the halting outputs of the steps before."""
    ends: Tensor


class Thought(NamedTuple):
    logits: Tensor
    steps: Tensor
    """N, `[batch, tokens]`, and 0 on padding."""
    ponder: Tensor
    """N + R, likewise."""


def thresholds(settings: Settings, inputs: Tensor, stream: np.random.BitGenerator) -> Tensor:
    """For each token, `[batch, tokens]`, how little must be left of 1 for it to halt.

    To stop at a uniform threshold is to draw a step, with its mean-field weight as its chance.
    """
    shape = problem_of(settings).present(inputs).shape
    if not (settings.act and settings.sampled_halting):
        return inputs.new_full(shape, settings.epsilon)
    return inputs.new_tensor(stream.random_raw(shape) / 2**64).clamp(min=settings.epsilon)


def ponder(
    network: Network,
    settings: Settings,
    rows: Tensor,
    state: Tensor,
    context: Tensor,
    scored: Tensor | None,
    threshold: Tensor,
    cap: int,
) -> Iterator[Step]:
    """The steps that some `rows` of a batch take on one token."""
    left, going = torch.ones_like(threshold), rows
    rows = torch.arange(len(state), device=state.device)
    for done in range(cap):
        if len(going) < len(rows):
            rows, state, context, left, threshold = (
                each.index_select(0, going) for each in (rows, state, context, left, threshold)
            )
            scored = None if scored is None else scored.index_select(0, going)
        state = network.iterate(state, context, done)
        output = network.halting_unit(network.features(state, scored))
        remainder, left = left, left - output
        ends = left <= threshold if done + 1 < cap else torch.ones_like(left, dtype=torch.bool)
        weight = torch.where(ends, remainder, output)
        if settings.sampled_halting:  # Straight through: the last step's value, the mix's gradient.
            weight = weight - weight.detach() + ends
        yield Step(rows, state, weight, remainder, ends)
        if not len(going := (~ends).nonzero()[:, 0]):
            return


def think(
    network: Network, settings: Settings, inputs: Tensor, threshold: Tensor, cap: int
) -> Thought:
    """Go through every token, pondering on each under ACT, and else taking one step."""
    problem = problem_of(settings)
    present = problem.present(inputs)
    state, context = network.start(inputs)
    tokens, logits = network.tokens(context), []
    if not settings.act:
        for token in tokens:
            state = network.iterate(state, token, 0)
            logits.append(network.read(state))
        return Thought(torch.cat(logits, dim=2), present.long(), inputs.new_zeros(present.shape))

    scored, steps, remainders = problem.scored(inputs), [], []
    for index, token in enumerate(tokens):
        rows = present[:, index].nonzero()[:, 0]
        each = ponder(network, settings, rows, state, token, scored, threshold[:, index], cap)
        taken = Step(*map(torch.cat, zip(*each, strict=True)))
        logits.append(_sum(network.read(taken.state), taken.weight, taken.rows, len(inputs)))
        remainders.append(_sum(taken.remainder, taken.ends, taken.rows, len(inputs)))
        steps.append(taken.rows.bincount(minlength=len(inputs)))
        if index + 1 < len(tokens):
            state = _sum(taken.state, taken.weight, taken.rows, len(inputs))
    counts = torch.stack(steps, dim=1)
    return Thought(torch.cat(logits, dim=2), counts, counts + torch.stack(remainders, dim=1))


def weighed(values: Tensor, weights: Tensor) -> Tensor:
    """Each example's values times its weight."""
    return values * weights.view(-1, *[1] * (values.dim() - 1))


def _sum(values: Tensor, weights: Tensor, rows: Tensor, batch: int) -> Tensor:
    """Each example's weighted sum over the steps that it took."""
    terms = weighed(values, weights)
    return terms.new_zeros(batch, *terms.shape[1:]).index_add(0, rows, terms)
