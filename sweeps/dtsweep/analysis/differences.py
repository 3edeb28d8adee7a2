"""The seed-by-seed difference of two cells, for the older columns of `comparisons`."""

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
