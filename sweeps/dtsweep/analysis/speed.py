"""Which of two cells solves a test with less work.

Work is counted in operations, since one net's iteration may cost several of another's.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dtsweep.analysis import verdicts
from dtsweep.analysis.example_variance import largest_spread
from dtsweep.analysis.groups import Group
from dtsweep.analysis.verdicts import Spread
from dtsweep.store.scores import Floats, reads_to_solve


class Speed(NamedTuple):
    ratio: float
    """The first cell's work over the second's, by the geometric means of their seeds."""
    p_value: float
    unit: str


def unit_of_work(groups: Sequence[Group]) -> str | None:
    """What the work of all these cells can be measured in, if anything."""
    if all(group.flops is not None and group.flops.all() for group in groups):
        return "operations"
    shapes = {(g.cell.settings.model, g.cell.settings.own, g.parameters) for g in groups}
    return "iterations" if len(shapes) == 1 else None


def fastest_first(groups: Sequence[Group]) -> list[Group]:
    """Those that do not always solve the test come last. Cells that are level keep their order."""
    solving = [group for group in groups if group.always_solves]
    if unit := unit_of_work(solving):
        solving.sort(key=lambda group: _log_work_to_solve(group, unit).mean)
    return [*solving, *(group for group in groups if not group.always_solves)]


def compare_speed(one: Group, other: Group) -> Speed | None:
    """None unless every seed of both solves the test, and their work can be compared.

    A few slow examples may decide when a test is solved. So the faster cell must also be ahead by
    more than the luck of the examples, half way between the work that each needs.
    """
    if not (one.always_solves and other.always_solves and (unit := unit_of_work([one, other]))):
        return None
    own, others = (_log_work_to_solve(group, unit) for group in (one, other))
    half_way = math.exp((own.mean + others.mean) / 2)
    faster, slower = (one, other) if own.mean < others.mean else (other, one)
    ahead, behind = (_accuracies_after(half_way, group, unit) for group in (faster, slower))
    examples = largest_spread(ahead, behind, min(one.examples, other.examples))
    lead = max(0.0, float(np.mean(ahead) - np.mean(behind)))
    p_value = np.maximum(verdicts.p_value(own, others), verdicts.by_examples(lead, examples))
    return Speed(round(math.exp(own.mean - others.mean), 9), float(p_value), unit)


def _work(group: Group, unit: str) -> Floats:
    """`[seeds, iterations]`."""
    if unit == "operations" and group.flops is not None:
        return group.flops
    return np.broadcast_to(np.array(group.iterations, dtype=float), group.curves.shape)


def _log_work_to_solve(group: Group, unit: str) -> Spread:
    """It has logarithms, because one net takes some multiple of another's work."""
    seeds = zip(_work(group, unit), group.curves.tolist(), strict=True)
    return Spread.of([math.log(work[reads_to_solve(curve)]) for work, curve in seeds])


def _accuracies_after(budget: float, group: Group, unit: str) -> list[float]:
    """Each seed's accuracy at the last iteration that this much work pays for, or else 0."""
    paid_for = (_work(group, unit) <= budget * (1 + 1e-9)).sum(axis=1)
    seeds = zip(group.curves, paid_for, strict=True)
    return [float(curve[reads - 1]) if reads else 0.0 for curve, reads in seeds]
