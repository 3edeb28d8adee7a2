"""Which of two cells solves a test with less work.

Work is counted in FLOPs, since one net's iteration may cost several of another's.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dtsweep.analysis import verdicts
from dtsweep.analysis.example_variance import largest_spread
from dtsweep.analysis.groups import Group
from dtsweep.analysis.verdicts import Spread
from dtsweep.store.scores import Floats, points_before_solved


class Speed(NamedTuple):
    ratio: float
    """The first cell's work over the second's, by the geometric means of their seeds."""
    p_value: float
    unit: str


def fastest_first(groups: Sequence[Group]) -> list[Group]:
    """Sort stably by the work to solve the test. Groups that do not always solve it come last."""
    solving = [group for group in groups if group.always_solves]
    if unit := _unit_of_work(solving):
        solving.sort(key=lambda group: _log_work_to_solve(group, unit).mean)
    return [*solving, *(group for group in groups if not group.always_solves)]


def compare_speed(one: Group, other: Group) -> Speed | None:
    """Return None unless every seed of both solves the test, and their work can be compared.

    A few slow examples may decide when a test is solved. So the faster cell's accuracy must also be
    significantly higher over the examples, half way between the work that each cell needs.
    """
    if not (one.always_solves and other.always_solves and (unit := _unit_of_work([one, other]))):
        return None
    work, other_work = _log_work_to_solve(one, unit), _log_work_to_solve(other, unit)
    half_way = math.exp((work.mean + other_work.mean) / 2)
    faster, slower = (one, other) if work.mean < other_work.mean else (other, one)
    ahead, behind = (_accuracies_after(half_way, group, unit) for group in (faster, slower))
    examples = largest_spread(ahead, behind, min(one.examples, other.examples))
    lead = max(0.0, float(np.mean(ahead) - np.mean(behind)))
    p = np.maximum(verdicts.p_value(work, other_work), verdicts.mcnemar_p_value(lead, examples))
    return Speed(round(math.exp(work.mean - other_work.mean), 9), float(p), unit)


def _unit_of_work(groups: Sequence[Group]) -> str | None:
    """Use FLOPs if they were counted, or else iterations if all the nets have the same shape."""
    if all(group.flops is not None and group.flops.all() for group in groups):
        return "FLOPs"
    shapes = {(g.cell.settings.model, g.cell.settings.own, g.parameters) for g in groups}
    return "iterations" if len(shapes) == 1 else None


def _work(group: Group, unit: str) -> Floats:
    """Return the work done so far, `[seeds, iterations]`."""
    if unit == "FLOPs" and group.flops is not None:
        return group.flops
    return np.broadcast_to(np.array(group.iterations, dtype=float), group.curves.shape)


def _log_work_to_solve(group: Group, unit: str) -> Spread:
    """Take logarithms, because nets differ in their work by a factor."""
    seeds = zip(_work(group, unit), group.curves.tolist(), strict=True)
    return Spread.of([math.log(work[points_before_solved(curve)]) for work, curve in seeds])


def _accuracies_after(budget: float, group: Group, unit: str) -> list[float]:
    """Return each seed's accuracy at the last iteration that `budget` pays for, or else 0."""
    paid_for = (_work(group, unit) <= budget * (1 + 1e-9)).sum(axis=1)
    seeds = zip(group.curves, paid_for, strict=True)
    return [float(curve[points - 1]) if points else 0.0 for curve, points in seeds]
