"""The seeds of one cell on one test, and the statistics over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median, median_low
from typing import TypeVar

import numpy as np

from dtcore.results.records import unpack_scores
from dtsweep.analysis.lengths import shortened, was_changing
from dtsweep.analysis.verdicts import Spread
from dtsweep.seen.unseen import STRAY_SHARE
from dtsweep.store.measurements import Evaluation, EvaluationResult
from dtsweep.store.scores import SOLVED, Floats, points_before_solved
from dtsweep.store.status import Trial
from dtsweep.store.sweep_records import Cell, Tuning
from dtsweep.text.words import with_sweep_name

Value = TypeVar("Value")

SUCCESS = 0.99
"""The final accuracy at which a seed succeeds, and the training accuracy that papers ask for."""


@dataclass(frozen=True, kw_only=True)
class Group:
    """One evaluation of one cell. Its runs differ only in their seeds, so they may be averaged."""

    cell: Cell
    evaluation: Evaluation
    trials: list[Trial]
    sweep: str | None = None
    """The name of its sweep, in a report of several sweeps."""
    roots: tuple[str, ...] = ()
    """For each seed that has `init_from`, the id of its earliest ancestor."""
    tuning: Tuning | None = None
    """What a search spent on choosing its settings, if one chose them."""

    def within(self, length: int | None) -> "Group":
        """Return the group as if no test had run for more than `length` iterations."""
        if length is None or length >= self.length:
            return self
        name = self.evaluation.name
        trials = [
            replace(trial, measured={name: shortened(trial.measured[name], length)})
            if name in trial.measured
            else trial
            for trial in self.trials
        ]
        return replace(self, trials=trials)

    @property
    def label(self) -> str:
        return with_sweep_name(self.sweep, self.cell.label)

    @property
    def arm_label(self) -> str:
        return with_sweep_name(self.sweep, self.cell.arm_label)

    @cached_property
    def measured(self) -> list[EvaluationResult]:
        """The results of the seeds that have been tested."""
        name = self.evaluation.name
        return [trial.measured[name] for trial in self.trials if name in trial.measured]

    @cached_property
    def curves(self) -> Floats:
        """Accuracy, `[seeds, iterations]`. A seed that converged sooner keeps its last value."""
        return np.array([self.held(result.accuracy) for result in self.measured])

    def held(self, values: Sequence[Value]) -> list[Value]:
        """Pad one seed's values to the length of the longest test, by repeating the last."""
        return [*values, *[values[-1]] * (len(self.iterations) - len(values))]

    @cached_property
    def iterations(self) -> list[int]:
        return max(self.measured, key=lambda result: len(result.accuracy)).iterations

    @property
    def length(self) -> int:
        """The most iterations that any seed was tested for, or 0 if none was tested."""
        return self.iterations[-1] if self.measured else 0

    @cached_property
    def _cut_lengths(self) -> list[int]:
        could_go_on = (r for r in self.measured if self.cell.net.depth(r.length + 1) > r.length)
        return [result.length for result in could_go_on if was_changing(result)]

    @property
    def cut_short(self) -> int:
        """The number of seeds whose test ended before it had converged."""
        return len(self._cut_lengths)

    @property
    def cut_at(self) -> int | None:
        """The length of the shortest test that was cut short."""
        return min(self._cut_lengths, default=None)

    @property
    def size(self) -> float:
        """The size of the test's examples, or the middle of its window of a sorted list."""
        return self.evaluation.selection.difficulty.middle

    @property
    def examples(self) -> int:
        """The fewest examples that any seed was scored on, or 0 if that is not known."""
        return self.evaluation.selection.count - max((r.left_out for r in self.measured), default=0)

    @property
    def seen(self) -> float | None:
        """The mean share of the test's examples that a seed was trained or chosen on."""
        if self.evaluation.is_objective or self.evaluation.repeats == "impossible":
            return float(self.evaluation.is_objective)
        shares = [result.seen for result in self.measured if result.seen is not None]
        return round(fmean(shares), 12) if shares else None

    @property
    def scored_on_seen(self) -> bool:
        return any(result.seen_and_scored > STRAY_SHARE for result in self.measured)

    @property
    def shares_a_parent(self) -> bool:
        return len(set(self.roots)) < len(self.roots)

    @cached_property
    def train_size_accuracy(self) -> float | None:
        """The mean of each seed's best accuracy on the size that it was trained on."""
        records = (t.record for t in self.trials if t.record and t.record.state == "complete")
        return _mean([record.best_fit for record in records if record.best_fit is not None])

    @property
    def peak_iteration(self) -> int | None:
        """The median, over the seeds that solve anything, of the first iteration at their peak."""
        peaks = [self.iterations[curve.argmax()] for curve in self.curves if curve.any()]
        return median_low(peaks) if peaks else None

    @property
    def steps(self) -> float | None:
        return _mean([result.steps_taken[-1] for result in self.measured])

    @property
    def bits(self) -> float | None:
        return _mean([result.bits[-1] for result in self.measured if result.bits])

    @cached_property
    def finals(self) -> dict[int, float]:
        """The accuracy at the last iteration, by seed."""
        name = self.evaluation.name
        return {t.seed: t.measured[name].accuracy[-1] for t in self.trials if name in t.measured}

    @cached_property
    def scores(self) -> list[float]:
        """The final accuracies. A seed that diverged scores 0, so that diverging gains nothing."""
        return [*self.finals.values(), *[0.0] * self.count("diverged")]

    @cached_property
    def example_scores(self) -> Floats | None:
        """Each example's mean score over the seeds, or NaN for one that any seed left out."""
        count = self.evaluation.selection.count
        by_seed = (_example_scores(result, count) for result in self.measured)
        known = [scores for scores in by_seed if scores is not None]
        if not count or len(known) < len(self.measured):
            return None
        return sum(known, np.zeros(count)) / len(self.scores)

    @property
    def position_accuracy(self) -> float | None:
        """The mean share of right positions at the end, over the seeds that did not diverge."""
        return _mean([r.position_accuracy[-1] for r in self.measured if r.position_accuracy])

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
        return round(float(self.scored_curves.max(axis=1).mean()), 12) if self.measured else 0.0

    @property
    def successes(self) -> int:
        return sum(score >= SUCCESS for score in self.scores)

    @property
    def succeeded(self) -> float | None:
        return self.successes / len(self.scores) if self.scores else None

    @cached_property
    def solving_iterations(self) -> list[int]:
        """For each seed that solves the test, the iteration from which it stays solved."""
        return [
            self.iterations[points_before_solved(c.tolist())]
            for c in self.curves
            if c[-1] >= SOLVED
        ]

    @property
    def solved_at(self) -> float | None:
        return median(self.solving_iterations) if self.solving_iterations else None

    @property
    def always_solves(self) -> bool:
        return 0 < len(self.solving_iterations) == len(self.scores)

    @cached_property
    def flops(self) -> Floats | None:
        """The FLOPs spent on one example so far, `[seeds, iterations]`, if all were counted."""
        by_seed = [
            flops.once + flops.each_step * np.array(self.held(result.steps or self.iterations))
            for result in self.measured
            if (flops := result.flops)
        ]
        if not by_seed or len(by_seed) < len(self.measured):
            return None
        return np.array([self.evaluation.runs * flops for flops in by_seed])

    @property
    def parameters(self) -> int | None:
        counts = (self.cell.net.parameters, *(result.parameters for result in self.measured))
        return next(filter(None, counts), None)

    @property
    def train_flops(self) -> float | None:
        """The mean FLOPs of training. For a numbered checkpoint, they count up to its epoch."""
        counts = (result.flops.until_tested for result in self.measured if result.flops)
        return _mean([count for count in counts if count])

    @property
    def unfinished(self) -> int:
        return len(self.trials) - len(self.scores)

    @property
    def train_seconds(self) -> float | None:
        return _mean([t.record.seconds for t in self.trials if t.record and t.segment and t.done])

    @cached_property
    def fitted(self) -> "Group":
        """The group with only the runs that pass the papers' filter on training accuracy."""
        trials = [t for t in self.trials if t.record and (t.record.train_accuracy or 0) >= SUCCESS]
        return replace(self, trials=trials)

    def count(self, state: str) -> int:
        return sum(trial.state == state for trial in self.trials)


def extra_statistics(groups: Sequence[Group]) -> list[str]:
    """Name the optional columns that apply: "steps" under ACT, and "bits" for text."""
    results = [result for group in groups for result in group.measured]
    return [name for name in ("steps", "bits") if any(getattr(result, name) for result in results)]


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _example_scores(result: EvaluationResult, count: int) -> Floats | None:
    """If the scores were not stored, rebuild them from the list of misses, if that is complete."""
    if result.example_scores:
        return unpack_scores(result.example_scores)
    wrong = [number for number, _ in result.misses]
    if result.left_out or len(wrong) != round((1 - result.accuracy[-1]) * count, 6):
        return None
    return np.isin(np.arange(count), wrong, invert=True).astype(float)
