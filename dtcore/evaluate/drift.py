"""Whether an example's answer may yet change, although it stood over the last quarter of a test."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from dtcore.methods.targets import DRIFT, by_example, has_stood, losses
from dtcore.networks import Network
from dtcore.networks.states import State, tensors_of
from dtcore.problems import Problem


class Moment(NamedTuple):
    """A batch at one iteration. `state` is empty where it is not known."""

    logits: Tensor
    state: tuple[Tensor, ...] = ()

    def copy(self) -> "Moment":
        return Moment(self.logits.clone(), tuple(part.clone() for part in self.state))


@contextmanager
def noting_states(network: Network, latest: list[Tensor]) -> Iterator[None]:
    """Within this, `latest` has the parts of the last state that the net read an answer from."""
    read = network.read

    def noting_read(state: State) -> Tensor:
        latest[:] = tensors_of(state)
        return read(state)

    vars(network)["read"] = noting_read
    try:
        yield
    finally:
        del vars(network)["read"]


def may_change(
    problem: Problem, inputs: Tensor, targets: Tensor, earlier: Moment, last: Moment
) -> Tensor:
    """For each example, whether a right answer is drifting, or a wrong one is still worked on."""
    wrong = problem.wrong_positions(problem.predict(last.logits, inputs), inputs, targets)
    scored = problem.counted_positions(inputs, targets)
    before, after = (by_example(losses(problem, m.logits, targets, 0)) for m in (earlier, last))
    gets_worse = (~(after <= (1 + DRIFT) * before) & by_example(wrong)).any(dim=1)
    return torch.where(
        by_example(wrong).any(dim=1),
        _is_moving(earlier, last) & ~gets_worse,
        _drifts(problem, earlier.logits, last.logits, scored),
    )


def _drifts(problem: Problem, before: Tensor, logits: Tensor, scored: Tensor | None) -> Tensor:
    """A net that overthinks may hold every answer for a long while, but its logits give it away."""
    if problem.tolerance is not None:
        return ~has_stood(problem, before, logits, scored)
    moved = by_example((logits - before).abs().amax(dim=1))
    margin = by_example(logits.amax(dim=1) - logits.amin(dim=1))
    counted = torch.ones_like(moved) if scored is None else by_example(scored)
    mean_margin = (margin * counted).sum(dim=1) / counted.sum(dim=1)
    return ~((moved * counted).amax(dim=1) <= DRIFT * mean_margin)


def _is_moving(earlier: Moment, last: Moment) -> Tensor:
    """Each channel is measured against its own size, so a small counter shows beside large ones."""
    batch = len(last.logits)
    moving = torch.zeros(batch, dtype=torch.bool, device=last.logits.device)
    pairs = zip((earlier.logits, *earlier.state), (last.logits, *last.state), strict=False)
    for before, after in pairs:
        if before.shape == after.shape and after.shape[:1] == (batch,) and after.numel():
            shape = batch, after.shape[1] if after.dim() > 1 else 1, -1
            change = (after.float() - before.float()).abs().reshape(shape).amax(dim=2)
            moving |= (change > DRIFT * after.float().abs().reshape(shape).amax(dim=2)).any(dim=1)
    return moving
