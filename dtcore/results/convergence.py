"""Decides whether a net's answers had converged over the last quarter of a test."""

import math

import numpy as np
from numpy.typing import NDArray

NEGLIGIBLE = 0.01
"""A share of the examples that is too small to justify a longer test."""


def last_quarter_begins(iterations: int) -> int:
    """Return the iteration that the last is compared with. It is 0 in a test of one iteration."""
    return iterations - math.ceil(iterations / 4)


def may_still_change(may_change: NDArray[np.bool_], is_wrong: NDArray[np.bool_]) -> bool:
    """Return whether some right answers are drifting, or the net still works on most wrong ones."""
    drifting, working = (may_change & ~is_wrong).mean(), (may_change & is_wrong).mean()
    return bool(drifting > NEGLIGIBLE or working > max(NEGLIGIBLE, is_wrong.mean() / 2))


def has_changed(changes: NDArray[np.int64]) -> bool:
    """Return whether the changes in each example's number of wrong positions are more than noise.

    A test of their mean finds a trend among many examples. The last few examples to be solved are
    too few to shift the mean, so changes that all have the same sign count too.
    """
    if not changes.any():
        return False
    if changes.min() >= 0 or changes.max() <= 0:
        return True
    return bool(abs(changes.mean()) > 2 * changes.std(ddof=1) / math.sqrt(len(changes)))
