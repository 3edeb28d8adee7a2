"""Whether a net was still changing over the last quarter of a test."""

import math

import numpy as np
from numpy.typing import NDArray

FEW = 0.01
"""A share of the examples that is too small to go on for."""


def last_quarter_begins(iterations: int) -> int:
    """The iteration whose answers the last ones are compared with. It is 0 for a test of one."""
    return iterations - math.ceil(iterations / 4)


def may_yet_move(may_change: NDArray[np.bool_], is_wrong: NDArray[np.bool_]) -> bool:
    """Whether some right answers are drifting, or the net is still at work on most wrong ones."""
    drifting, working = (may_change & ~is_wrong).mean(), (may_change & is_wrong).mean()
    return bool(drifting > FEW or working > max(FEW, is_wrong.mean() / 2))


def has_moved(moves: NDArray[np.int64]) -> bool:
    """`moves` has, for each example, how far its count of wrong positions moved, up or down.

    Their mean finds a trend among many examples. The last few examples to be solved are too few to
    move the mean, and are found by all moving one way.
    """
    if not moves.any():
        return False
    if moves.min() >= 0 or moves.max() <= 0:
        return True
    return bool(abs(moves.mean()) > 2 * moves.std(ddof=1) / math.sqrt(len(moves)))
