"""The runs that may be averaged, and what is said of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median_low
from typing import Any

import numpy as np

from dtcore.methods import Method, method_of
from dtsweep.analysis.intervals import Floats, interval
from dtsweep.store.records import Cell, Evaluation, Measured
from dtsweep.store.status import Trial
from dtsweep.words import qualified

SUCCESS = 0.99
"""The final accuracy at which a seed succeeds, and the training accuracy that papers ask for."""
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
        """`peak` is the mean of each seed's own peak. A seed that solves nothing peaks nowhere."""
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

    @property
    def final(self) -> float:
        return float(self.statistics["final"])

    @property
    def succeeded(self) -> float | None:
        """The share of the seeds that have ended. One that diverged did not succeed."""
        ended = len(self.finals) + self.count("diverged")
        return sum(final >= SUCCESS for final in self.finals.values()) / ended if ended else None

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
