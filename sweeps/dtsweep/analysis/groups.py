"""The runs that may be averaged, and what is said of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median, median_low
from typing import TypeVar

import numpy as np

from dtcore.results.records import unpack_scores
from dtsweep.analysis.lengths import shortened, was_changing
from dtsweep.analysis.verdicts import Spread
from dtsweep.seen.unseen import STRAYS
from dtsweep.store.records import Cell, Evaluation, EvaluationResult
from dtsweep.store.scores import SOLVED, Floats, reads_to_solve
from dtsweep.store.status import Trial
from dtsweep.text.words import qualified

Value = TypeVar("Value")

SUCCESS = 0.99
"""The final accuracy at which a seed succeeds, and the training accuracy that papers ask for."""


@dataclass(frozen=True, kw_only=True)
class Group:
    """One evaluation of one cell: runs that differ in the seed and in nothing else."""

    cell: Cell
    evaluation: Evaluation
    trials: list[Trial]
    sweep: str | None = None
    """Its sweep's name, where it stands beside the groups of others."""
    roots: tuple[str, ...] = ()
    """For each seed that has a parent, the earliest run that it goes back to."""

    def within(self, length: int | None) -> "Group":
        """The group as if no test had run for longer than this."""
        if length is None or length >= self.length:
            return self
        name = self.evaluation.name
        trials = [
            replace(t, measured={name: shortened(t.measured[name], length)})
            if name in t.measured
            else t
            for t in self.trials
        ]
        return replace(self, trials=trials)

    @property
    def label(self) -> str:
        return qualified(self.sweep, self.cell.label)

    @property
    def arm_label(self) -> str:
        return qualified(self.sweep, self.cell.arm_label)

    @cached_property
    def measured(self) -> list[EvaluationResult]:
        """The results of the seeds that have one."""
        name = self.evaluation.name
        return [trial.measured[name] for trial in self.trials if name in trial.measured]

    @cached_property
    def curves(self) -> Floats:
        """`[seeds, iterations]`. A seed that stopped changing sooner keeps its last accuracy."""
        return np.array([self.held(measured.accuracy) for measured in self.measured])

    def held(self, values: Sequence[Value]) -> list[Value]:
        """One seed's values by iteration, with the last one held to the end of the longest test."""
        return [*values, *[values[-1]] * (len(self.iterations) - len(values))]

    @cached_property
    def iterations(self) -> list[int]:
        return max(self.measured, key=lambda measured: len(measured.accuracy)).iterations

    @property
    def length(self) -> int:
        """The most iterations that any seed was tested for, or 0 if none was."""
        return self.iterations[-1] if self.measured else 0

    @property
    def least_length(self) -> int:
        return min(measured.length for measured in self.measured)

    @cached_property
    def cut_lengths(self) -> list[int]:
        """The lengths of the tests that ended while their seeds were still changing."""
        going_on = (m for m in self.measured if self.cell.net.depth(m.length + 1) > m.length)
        return [measured.length for measured in going_on if was_changing(measured)]

    @property
    def cut_short(self) -> int:
        return len(self.cut_lengths)

    @property
    def cut_at(self) -> int | None:
        return min(self.cut_lengths, default=None)

    @property
    def size(self) -> float:
        """That of its examples. A window of a sorted list stands at its middle."""
        return self.evaluation.selection.difficulty.middle

    @property
    def examples(self) -> int:
        """The fewest that any seed was scored on, or 0 if that is not known."""
        return self.evaluation.selection.count - max((m.left_out for m in self.measured), default=0)

    @property
    def seen(self) -> float | None:
        """The mean share of the test's examples that had a part in making a seed's run."""
        if self.evaluation.is_objective or self.evaluation.repeats == "impossible":
            return float(self.evaluation.is_objective)
        shares = [measured.seen for measured in self.measured if measured.seen is not None]
        return round(fmean(shares), 12) if shares else None

    @property
    def scored_on_seen(self) -> bool:
        return any(measured.seen_and_scored > STRAYS for measured in self.measured)

    @property
    def shares_a_parent(self) -> bool:
        return len(set(self.roots)) < len(self.roots)

    @cached_property
    def fit(self) -> float | None:
        """The mean accuracy on the size that its seeds were trained on, at their best."""
        records = (t.record for t in self.trials if t.record and t.record.state == "complete")
        known = [each.best_fit for each in records if each.best_fit is not None]
        return fmean(known) if known else None

    @property
    def peak_iteration(self) -> int | None:
        """The median, over the seeds that solve anything, of the first iteration at their peak."""
        at = [self.iterations[curve.argmax()] for curve in self.curves if curve.any()]
        return median_low(at) if at else None

    @property
    def steps(self) -> float | None:
        return fmean(each.steps_taken[-1] for each in self.measured) if self.measured else None

    @property
    def bits(self) -> float | None:
        bits = [measured.bits[-1] for measured in self.measured if measured.bits]
        return fmean(bits) if bits else None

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
    def example_scores(self) -> Floats | None:
        """Each example's mean over the seeds, if it is known. NaN is one that a seed left out."""
        count = self.evaluation.selection.count
        known = [own for m in self.measured if (own := _example_scores(m, count)) is not None]
        if not count or len(known) < len(self.measured):
            return None
        return sum(known, np.zeros(count)) / len(self.scores)

    @property
    def position_accuracy(self) -> float | None:
        """The mean share of right positions at the end, over the seeds that did not diverge."""
        known = [each.position_accuracy[-1] for each in self.measured if each.position_accuracy]
        return fmean(known) if known else None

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
        """For each seed that ends with the test solved, the iteration from which it stays so."""
        return [self.iterations[reads_to_solve(c.tolist())] for c in self.curves if c[-1] >= SOLVED]

    @property
    def solved_at(self) -> float | None:
        return median(self.solving_iterations) if self.solving_iterations else None

    @property
    def always_solves(self) -> bool:
        return 0 < len(self.solving_iterations) == len(self.scores)

    @cached_property
    def flops(self) -> Floats | None:
        """`[seeds, iterations]`: the operations on one example so far, if all were counted."""
        counted = [(each.flops, each.steps) for each in self.measured if each.flops]
        if not counted or len(counted) < len(self.measured):
            return None
        by_seed = [
            flops.once + flops.each_step * np.array(self.held(steps or self.iterations))
            for flops, steps in counted
        ]
        return np.array([self.evaluation.runs * own for own in by_seed])

    @property
    def parameters(self) -> int | None:
        counts = (self.cell.net.parameters, *(each.parameters for each in self.measured))
        return next(filter(None, counts), None)

    @property
    def train_flops(self) -> float | None:
        """The seeds' mean, up to the weights that are tested if those are of a numbered epoch."""
        counts = [m.flops.until_tested for m in self.measured if m.flops and m.flops.until_tested]
        return fmean(counts) if counts else None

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


def _example_scores(measured: EvaluationResult, count: int) -> Floats | None:
    """A result that was stored without them may still list every one of its wrong examples."""
    if measured.example_scores:
        return unpack_scores(measured.example_scores)
    wrong = [number for number, _ in measured.misses]
    if measured.left_out or len(wrong) != round((1 - measured.accuracy[-1]) * count, 6):
        return None
    return np.isin(np.arange(count), wrong, invert=True).astype(float)


def extra_statistics(groups: Sequence[Group]) -> list[str]:
    """The statistics that deserve a column only under ACT, or for text."""
    measured = [each for group in groups for each in group.measured]
    return [name for name in ("steps", "bits") if any(getattr(each, name) for each in measured)]
