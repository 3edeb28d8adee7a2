"""The runs that may be averaged, and what is said of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median, median_low
from typing import Any

import numpy as np

from dtcore.methods import Method, method_of
from dtsweep.analysis.intervals import Floats, interval
from dtsweep.analysis.verdicts import Spread, mean_interval, success_interval
from dtsweep.scores import SOLVED
from dtsweep.store.records import Cell, Evaluation, Measured
from dtsweep.store.status import Trial
from dtsweep.words import qualified

SUCCESS = 0.99
"""The final accuracy at which a seed succeeds, and the training accuracy that papers ask for."""
SCORE_COLUMNS = [
    *("mean", "sd", "mean_low", "mean_high"),
    *("success_low", "success_high", "solved_at", "parameters"),
]
STATISTICS = [
    *("peak", "peak_low", "peak_high", "peak_iteration"),
    *("final", "final_low", "final_high", "steps", "bits"),
]


@dataclass(frozen=True, kw_only=True)
class Group:
    """One evaluation of one cell: runs that differ in the seed and in nothing else."""

    cell: Cell
    evaluation: Evaluation
    trials: list[Trial]
    sweep: str | None = None
    """Its sweep's name, where it stands beside the groups of others."""

    @cached_property
    def method(self) -> Method:
        return method_of(self.cell.settings)

    @property
    def label(self) -> str:
        return qualified(self.sweep, self.cell.label)

    @cached_property
    def measured(self) -> list[Measured]:
        """The results of the seeds that have one."""
        name = self.evaluation.name
        return [trial.measured[name] for trial in self.trials if name in trial.measured]

    @cached_property
    def curves(self) -> Floats:
        """`[seeds, iterations]`."""
        return np.array([measured.accuracy for measured in self.measured])

    @property
    def iterations(self) -> list[int]:
        return self.measured[0].iterations

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """Figures over the seeds that did not diverge. `peak` is the mean of their own peaks."""
        if not len(self.curves):
            return dict.fromkeys(STATISTICS)
        scores = np.column_stack([self.curves.max(axis=1), self.curves[:, -1]])
        (peak, final), (low, high) = scores.mean(axis=0).round(12), interval(scores)
        peaks_at = np.array(self.iterations)[self.curves.argmax(axis=1)[scores[:, 0] > 0]]
        when = median_low(peaks_at.tolist()) if len(peaks_at) else None
        steps = fmean(measured.steps_taken[-1] for measured in self.measured)
        bits = [measured.bits[-1] for measured in self.measured if measured.bits]
        values = (peak, low[0], high[0], when, final, low[1], high[1], steps)
        return dict(zip(STATISTICS, (*values, fmean(bits) if bits else None), strict=True))

    @cached_property
    def finals(self) -> dict[int, float]:
        """Each measured seed's accuracy at the last iteration."""
        name = self.evaluation.name
        return {t.seed: t.measured[name].accuracy[-1] for t in self.trials if name in t.measured}

    @cached_property
    def scores(self) -> list[float]:
        """The final accuracies, with 0 for a seed that diverged: an arm must not gain by that."""
        return [*self.finals.values(), *[0.0] * self.count("diverged")]

    @cached_property
    def scored_curves(self) -> Floats:
        """`curves`, with a row of zeros for each seed that diverged."""
        return np.pad(self.curves, [(0, self.count("diverged")), (0, 0)])

    @cached_property
    def spread(self) -> Spread:
        return Spread.of(self.scores)

    @property
    def mean(self) -> float:
        return float(self.spread.mean)

    @property
    def sd(self) -> float | None:
        return float(self.spread.sd) if len(self.scores) > 1 else None

    @property
    def peak(self) -> float:
        """The mean of each seed's best accuracy, with 0 for a seed that diverged."""
        return float(self.scored_curves.max(axis=1).mean()) if self.measured else 0.0

    @property
    def successes(self) -> int:
        return sum(score >= SUCCESS for score in self.scores)

    @property
    def succeeded(self) -> float | None:
        return self.successes / len(self.scores) if self.scores else None

    @cached_property
    def solving_iterations(self) -> list[int]:
        """For each seed that ends with the test solved, the iteration from which it stays so."""
        unsolved = [np.flatnonzero(curve < SOLVED) for curve in self.curves if curve[-1] >= SOLVED]
        return [self.iterations[each[-1] + 1 if len(each) else 0] for each in unsolved]

    @property
    def solved_at(self) -> float | None:
        return median(self.solving_iterations) if self.solving_iterations else None

    @property
    def parameters(self) -> int | None:
        """Unknown only for a user's classes, in a run that has no recorded count."""
        recorded = next((each.parameters for each in self.measured if each.parameters), None)
        return recorded or self.cell.parameters

    def score_columns(self) -> list[float | None]:
        """The values of `SCORE_COLUMNS`."""
        if not self.scores:
            return [*[None] * (len(SCORE_COLUMNS) - 1), self.parameters]
        shares = success_interval(self.successes, len(self.scores))
        return [
            self.mean,
            self.sd,
            *mean_interval(self.spread),
            *shares,
            self.solved_at,
            self.parameters,
        ]

    @property
    def unfinished(self) -> int:
        return len(self.trials) - len(self.scores)

    @property
    def train_seconds(self) -> float | None:
        times = [t.record.seconds for t in self.trials if t.record and t.segment and t.done]
        return fmean(times) if times else None

    @cached_property
    def fitted(self) -> "Group":
        """Only the runs that the papers would keep."""
        fits = [t for t in self.trials if t.record and (t.record.train_accuracy or 0) >= SUCCESS]
        return replace(self, trials=fits)

    def count(self, state: str) -> int:
        return sum(trial.state == state for trial in self.trials)


def extra_statistics(groups: Sequence[Group]) -> list[str]:
    """The statistics that deserve a column only under ACT, or for text."""
    measured = [each for group in groups for each in group.measured]
    return [name for name in ("steps", "bits") if any(getattr(each, name) for each in measured)]
