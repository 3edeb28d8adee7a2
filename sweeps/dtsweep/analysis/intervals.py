"""The distribution-free interval of the tables' older columns, such as `final_low`.

It allows for a seed that was not seen, so it holds with any scores, and is wide. Its upper end is a
quantile of the mean of the scores and an extra 1, under uniformly random weights; its lower end is
the same with an extra 0. On scores of 0 and 1 it is Clopper and Pearson's.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
_BISECTIONS = 24


def interval(scores: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
    """The low and the high end for each column of `[seeds, columns]`, with scores from 0 to 1."""
    ordered = np.sort(np.asarray(scores, dtype=np.float64), axis=0)
    distinct, column = np.unique(ordered, axis=1, return_inverse=True)
    tail = (1 - level) / 2
    low, high = 1 - _upper_end(1 - distinct[::-1], tail), _upper_end(distinct, tail)
    return low.round(6)[column.ravel()], high.round(6)[column.ravel()]


def _upper_end(ordered: Floats, tail: float) -> Floats:
    knots = np.vstack([ordered, np.ones(ordered.shape[1])])
    low: Floats = knots[0]
    high: Floats = knots[-1]
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        below = _chance_above(knots, middle) > tail
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return high


def _chance_above(knots: Floats, point: Floats) -> Floats:
    """The weighted mean's density is the B-spline on the knots, so use de Boor's recurrence."""
    chance = (knots > point).astype(np.float64)
    for span in range(1, len(knots)):
        left, right = knots[:-span], knots[span:]
        weight = np.clip((right - point) / np.maximum(right - left, 1e-12), 0, 1)
        chance = weight * chance[1:] + (1 - weight) * chance[:-1]
    return chance.ravel()
