"""The score of a search's sample and how scores are ranked, with the thresholds of verdicts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from statistics import fmean
from typing import Any, Literal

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


def points_before_solved(curve: Iterable[float]) -> int:
    """Count the points of an accuracy curve before the one from which it stays solved."""
    return max((count for count, value in enumerate(curve, 1) if value < SOLVED), default=0)


@dataclass(frozen=True)
class Score:
    """A sample's result on the objective. A greater score is better, whatever its cost."""

    accuracy: float
    """The accuracy at the last iteration, or under `metric: mean` the mean over iterations."""
    position_accuracy: float
    mean_accuracy: float | None = None
    """The mean over iterations. Older records have none."""
    solved_at: float | None = None
    """Under `metric: solved_at`, that iteration. An unsolved test counts as its length plus one."""
    cost: float | None = None

    @classmethod
    def of(cls, curve: Sequence[float], by_position: Sequence[float], metric: Metric) -> "Score":
        mean = fmean(curve)
        solved_at = points_before_solved(curve) + 1 if metric == "solved_at" else None
        return cls(mean if metric == "mean" else curve[-1], by_position[-1], mean, solved_at)

    @classmethod
    def mean(cls, scores: Sequence["Score"]) -> "Score":
        columns = ([getattr(score, field.name) for score in scores] for field in fields(cls))
        means: list[Any] = [None if None in c else round(fmean(c), 12) for c in columns]
        return cls(*means)

    @property
    def value(self) -> float:
        """The value of the objective's metric."""
        return self.accuracy if self.solved_at is None else self.solved_at

    @property
    def merit(self) -> float:
        """The value, negated if necessary so that more is better."""
        return self.accuracy if self.solved_at is None else -self.solved_at

    @property
    def text(self) -> str:
        return percent(self.accuracy) if self.solved_at is None else f"iteration {self.value:.4g}"

    def __lt__(self, other: "Score") -> bool:
        return self.rank < other.rank

    def __gt__(self, other: "Score") -> bool:
        return self.rank > other.rank

    def dominates(self, other: "Score") -> bool:
        """Return whether this is no worse in objective or in cost, and is better in one."""
        gain = self.merit - other.merit
        saving = (other.cost or 0) - (self.cost or 0)
        return gain >= 0 and saving >= 0 and (gain > 0 or saving > 0)

    @property
    def rank(self) -> tuple[float, float, float]:
        """A key that sorts scores from the worst, with ties broken."""
        return self.merit, self.mean_accuracy or 0, self.position_accuracy
