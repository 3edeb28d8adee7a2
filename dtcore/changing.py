"""Whether a net was still changing over the last quarter of a test."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

DRIFT = 0.02
"""Of an example's mean margin. At that pace, half of it is gone in a test eight times as long."""
FEW = 0.01
"""A share of the examples that is too small to go on for."""


def last_quarter_begins(iterations: int) -> int:
    """The iteration whose answers the last ones are compared with. It is 0 for a test of one."""
    return iterations - math.ceil(iterations / 4)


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


def drifts(before: Tensor, logits: Tensor, scored: Tensor | None) -> Tensor:
    """For each example, whether any of its logits moved by more than `DRIFT`.

    A net that overthinks may hold every answer for a long while, but its logits give it away.
    """
    moved, margin = (logits - before).abs().amax(dim=1), logits.amax(dim=1) - logits.amin(dim=1)
    counted = (moved.new_ones(moved.shape) if scored is None else scored).flatten(1)
    mean_margin = (margin.flatten(1) * counted).sum(dim=1) / counted.sum(dim=1)
    return ~((moved.flatten(1) * counted).amax(dim=1) <= DRIFT * mean_margin)
