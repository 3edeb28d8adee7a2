"""What depends on whether a problem's targets are classes or real numbers.

For real numbers, a net gives `[batch, 1, *shape]`, or just the targets' own shape.
"""

import torch
from torch import Tensor
from torch.nn import functional

from dtcore.problems import Problem

DRIFT = 0.02
"""Of an example's mean margin. At that pace, half of it is gone in a test eight times as long."""


def by_example(values: Tensor) -> Tensor:
    """`[batch, everything else]`, also where there is one value for each example."""
    return values.reshape(len(values), -1)


def losses(problem: Problem, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """Each target's cross-entropy, or its squared error. An unscored real one may be NaN."""
    if problem.tolerance is None:
        return functional.cross_entropy(
            logits, targets, reduction="none", label_smoothing=smoothing
        )
    return (logits.reshape(targets.shape) - targets.nan_to_num()).square()


def sureness(problem: Problem, logits: Tensor) -> Tensor:
    """The top probability at each position, by example. A real number has no doubt."""
    sure = (
        logits.softmax(dim=1).amax(dim=1) if problem.tolerance is None else torch.ones_like(logits)
    )
    return by_example(sure)


def has_stood(problem: Problem, before: Tensor, answer: Tensor, scored: Tensor | None) -> Tensor:
    """For each example, whether its answer is the same at every scored position."""
    same = (
        answer == before
        if problem.tolerance is None
        else (answer - before).abs() <= DRIFT * problem.tolerance
    )
    return (
        by_example(same) if scored is None else by_example(same) | (by_example(scored) == 0)
    ).all(dim=1)
