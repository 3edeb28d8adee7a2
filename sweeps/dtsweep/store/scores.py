"""A search's objective, and the order in which it puts samples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from statistics import fmean
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dtsweep.text.words import percent

Floats = NDArray[np.float64]

SOLVED = 0.95
"""The accuracy at which a run is taken to have solved a test."""
SIGNIFICANCE = 0.05
TIE_MARGIN = 0.02
"""By default, two cells are tied when the lead's interval lies within this of 0."""

Metric = Literal["final", "mean", "solved_at"]
METRICS = {
    "final": "final accuracy",
    "mean": "mean accuracy over iterations",
    "solved_at": "iterations to solve",
}
Cost = Literal["parameters", "seconds"]
COSTS = {"parameters": "Parameters", "seconds": "Seconds of training"}


def reads_to_solve(curve: Iterable[float]) -> int:
    """How many of its points come before the one from which it stays solved."""
    return max((at for at, each in enumerate(curve, 1) if each < SOLVED), default=0)


@dataclass(frozen=True)
class Score:
    """The greater is the better. Its cost has no part in that."""

    accuracy: float
    """At the last iteration; under the metric `mean`, over all of them."""
    position_accuracy: float
    mean_accuracy: float | None = None
    """Over the iterations, where that was recorded."""
    solved_at: float | None = None
    """Under that metric. A test that ends unsolved counts as one iteration more than it has."""
    cost: float | None = None

    @classmethod
    def of(cls, curve: Sequence[float], by_position: Sequence[float], metric: Metric) -> "Score":
        mean = fmean(curve)
        score = cls(mean if metric == "mean" else curve[-1], by_position[-1], mean)
        return (
            replace(score, solved_at=reads_to_solve(curve) + 1) if metric == "solved_at" else score
        )

    @classmethod
    def mean(cls, scores: Sequence["Score"]) -> "Score":
        columns = ([getattr(score, field.name) for score in scores] for field in fields(cls))
        return cls(*(None if None in each else round(fmean(each), 12) for each in columns))  # type: ignore[arg-type]

    @property
    def value(self) -> float:
        """The objective itself."""
        return self.accuracy if self.solved_at is None else self.solved_at

    @property
    def merit(self) -> float:
        """`value`, with the sign that makes more of it better."""
        return self.accuracy if self.solved_at is None else -self.solved_at

    @property
    def text(self) -> str:
        return percent(self.accuracy) if self.solved_at is None else f"iteration {self.value:.4g}"

    def __lt__(self, other: "Score") -> bool:
        return self._rank < other._rank

    def __gt__(self, other: "Score") -> bool:
        return self._rank > other._rank

    def beats_on_both(self, other: "Score") -> bool:
        """Whether it is no worse in its objective or its cost, and is better in one."""
        own, its = ((each.merit, -(each.cost or 0)) for each in (self, other))
        return own != its and own[0] >= its[0] and own[1] >= its[1]

    @property
    def _rank(self) -> tuple[float, float, float]:
        return self.merit, self.mean_accuracy or 0, self.position_accuracy
