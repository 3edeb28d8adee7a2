"""Detects answers that may still change, although they were constant over a test's last quarter."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

import torch
from torch import Tensor

from dtcore.methods.targets import DRIFT, by_example, is_unchanged, position_losses
from dtcore.networks import Network
from dtcore.networks.overriding import overriding
from dtcore.networks.states import State
from dtcore.problems import Problem


class Moment(NamedTuple):
    """A batch's logits and state at one iteration. `state` is empty if it was not recorded."""

    logits: Tensor
    state: tuple[Tensor, ...] = ()

    def copy(self) -> "Moment":
        return Moment(self.logits.clone(), tuple(tensor.clone() for tensor in self.state))


def recording_states(
    network: Network, record: Callable[[State], None]
) -> AbstractContextManager[None]:
    """In this context, `record` is given each state that the net's `read` gets."""
    read = network.read

    def record_and_read(state: State) -> Tensor:
        record(state)
        return read(state)

    return overriding(network, read=record_and_read)


def may_change(
    problem: Problem, inputs: Tensor, targets: Tensor, earlier: Moment, last: Moment
) -> Tensor:
    """Return, for each example, whether a right answer drifts or a wrong one is still worked on."""
    predicted = problem.predict(last.logits, inputs)
    wrong = by_example(problem.wrong_positions(predicted, inputs, targets))
    earlier_loss = by_example(position_losses(problem, earlier.logits, targets, 0))
    last_loss = by_example(position_losses(problem, last.logits, targets, 0))
    gets_worse = (wrong & ~(last_loss <= (1 + DRIFT) * earlier_loss)).any(dim=1)  # NaN is worse.
    scored = problem.counted_positions(inputs, targets)
    drifts = _drifts(problem, earlier.logits, last.logits, scored)
    return torch.where(wrong.any(dim=1), _is_moving(earlier, last) & ~gets_worse, drifts)


def _drifts(problem: Problem, before: Tensor, logits: Tensor, scored: Tensor | None) -> Tensor:
    """A net that overthinks may keep its answers for a long time, but its logits already move."""
    if problem.tolerance is not None:
        return ~is_unchanged(problem, before, logits, scored)
    change = by_example((logits - before).abs().amax(dim=1))
    margin = by_example(logits.amax(dim=1) - logits.amin(dim=1))
    mask = torch.ones_like(change) if scored is None else by_example(scored)
    mean_margin = (margin * mask).sum(dim=1) / mask.sum(dim=1)
    return ~((change * mask).amax(dim=1) <= DRIFT * mean_margin)


def _is_moving(earlier: Moment, last: Moment) -> Tensor:
    """Compare each channel's change with its size, so a small counter shows beside large values."""
    batch_size = len(last.logits)
    moving = torch.zeros(batch_size, dtype=torch.bool, device=last.logits.device)
    pairs = zip((earlier.logits, *earlier.state), (last.logits, *last.state), strict=False)
    for before, after in pairs:
        if before.shape == after.shape and after.shape[:1] == (batch_size,) and after.numel():
            shape = batch_size, after.shape[1] if after.dim() > 1 else 1, -1
            change = (after.float() - before.float()).abs().reshape(shape).amax(dim=2)
            moving |= (change > DRIFT * after.float().abs().reshape(shape).amax(dim=2)).any(dim=1)
    return moving
