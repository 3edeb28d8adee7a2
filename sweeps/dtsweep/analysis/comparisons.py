"""One cell's final accuracy against another's, with an interval that holds for few seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dtsweep.analysis.groups import Group
from dtsweep.analysis.intervals import interval

LEVEL = 0.95


@dataclass(frozen=True, kw_only=True)
class Difference:
    mean: float
    low: float
    high: float
    pairs: int = 0
    """The seeds that both have. With none, the two are compared unpaired."""
    ahead: int = 0
    behind: int = 0

    @property
    def sign_test(self) -> float:
        """The chance of so uneven a count of seeds, if each were as likely to go either way."""
        seeds, fewer = self.ahead + self.behind, min(self.ahead, self.behind)
        chance: float = sum(math.comb(seeds, count) for count in range(fewer + 1)) / 2**seeds
        return min(1.0, 2 * chance)

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


def paired(scores: Sequence[float], others: Sequence[float]) -> Difference:
    """The interval of a mean, on differences from -1 to 1: an unseen seed may give either."""
    differences = np.subtract(scores, others)
    low, high = interval((differences[:, None] + 1) / 2, LEVEL)
    return Difference(
        mean=round(float(differences.mean()), 12),
        low=float(2 * low[0] - 1),
        high=float(2 * high[0] - 1),
        pairs=len(differences),
        ahead=int((differences > 0).sum()),
        behind=int((differences < 0).sum()),
    )


def unpaired(scores: Sequence[float], others: Sequence[float]) -> Difference:
    """The difference of two means, from intervals so wide that both hold with a chance of 95%."""
    (low, high), (other_low, other_high) = (
        interval(np.reshape(each, (-1, 1)), math.sqrt(LEVEL)) for each in (scores, others)
    )
    return Difference(
        mean=round(float(np.mean(scores) - np.mean(others)), 12),
        low=float(low[0] - other_high[0]),
        high=float(high[0] - other_low[0]),
    )


def difference(group: Group, other: Group) -> Difference:
    scores, others = group.finals, other.finals
    shared = (
        [] if group.cell.imported or other.cell.imported else [s for s in scores if s in others]
    )
    if shared:
        return paired([scores[seed] for seed in shared], [others[seed] for seed in shared])
    return unpaired(list(scores.values()), list(others.values()))


class Baselines:
    """For each group of one evaluation, the baseline arm's cell at the same point of the grid.

    Where the baseline has no such cell, or is the only arm, it is its first cell.
    """

    def __init__(self, groups: Sequence[Group], arm: str, sweep: str | None = None) -> None:
        self._own = [g for g in groups if (g.sweep, g.cell.arm) == (sweep, arm) and g.measured]
        self._by_point = {_point(each, each.cell.axes): each for each in reversed(self._own)}
        self._alone = all((group.sweep, group.cell.arm) == (sweep, arm) for group in groups)

    def of(self, group: Group) -> Group | None:
        if not self._own or not group.measured:
            return None
        first = self._own[0]
        found = first if self._alone else self._by_point.get(_point(group, first.cell.axes), first)
        is_baseline = (group.sweep, group.cell.arm) == (first.sweep, first.cell.arm)
        return None if found is group or (is_baseline and not self._alone) else found


def _point(group: Group, axes: tuple[str, ...]) -> tuple[object, ...]:
    return tuple(group.cell.values(axes).values())
