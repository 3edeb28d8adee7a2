"""Losses and comparisons that differ between class targets and real-valued targets.

For real targets, a net outputs `[batch, 1, *shape]` or just the shape of the targets.
"""

import torch
from torch import Tensor
from torch.nn import functional

from dtcore.problems import Problem

DRIFT = 0.02
"""The relative change that counts as drift. A margin that shrinks this fast over the last quarter
of a test is half gone in a test eight times as long.
"""


def by_example(values: Tensor) -> Tensor:
    """Reshape to `[batch, everything else]`, even if each example has a single value."""
    return values.reshape(len(values), -1)


def broadcast_like(per_example: Tensor, values: Tensor) -> Tensor:
    """Reshape `[batch]` to `[batch, 1, ...]`, with as many axes as `values`."""
    return per_example.view(-1, *[1] * (values.dim() - 1))


def position_losses(problem: Problem, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """Return each target's cross-entropy or squared error. An unscored real target may be NaN."""
    if problem.tolerance is not None:
        return (logits.reshape(targets.shape) - targets.nan_to_num()).square()
    return functional.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)


def as_stablemax(logits: Tensor) -> Tensor:
    """Return logits whose softmax is the stablemax of these (Prieto et al. 2025)."""
    signs = torch.where(logits < 0, -1, 1)
    return signs * (signs * logits).log1p()


def confidences(problem: Problem, logits: Tensor) -> Tensor:
    """Return the top probability as `[batch, positions]`. For real targets it is always 1."""
    if problem.tolerance is not None:
        return by_example(torch.ones_like(logits))
    return by_example(logits.softmax(dim=1).amax(dim=1))


def is_unchanged(problem: Problem, before: Tensor, after: Tensor, scored: Tensor | None) -> Tensor:
    """Return, for each example, whether two predictions agree at every scored position."""
    tolerance = problem.tolerance
    same = after == before if tolerance is None else (after - before).abs() <= DRIFT * tolerance
    if scored is None:
        return by_example(same).all(dim=1)
    return (by_example(same) | (by_example(scored) == 0)).all(dim=1)
