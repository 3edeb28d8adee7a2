"""Judging a claim from stored sweeps, by the report's own rule for verdicts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NamedTuple

from dtsweep.analysis import verdicts
from dtsweep.analysis.comparisons import Comparison
from dtsweep.analysis.example_variance import largest_spread
from dtsweep.analysis.groups import Group
from dtsweep.analysis.results import Results

HOLDS, FAILS, OPEN = "Holds", "Does not hold", "Undecided"
CONSISTENT, NOT_SEEN = "Consistent", "Not seen"
"""These two are given when every seed of both sides ended alike, which may be luck."""
MARGIN = 0.1
"""A lead within this is a tie. The specs give their reports the same margin."""

Expectation = Literal["more", "far more", "the same"]
Reading = Callable[[Group], list[float]]
"""A function that gives one number for each seed of a cell."""


class Side(NamedTuple):
    """An arm's accuracy on an evaluation, or another number for each seed if `reading` is set."""

    arm: str
    evaluation: int = -1
    reading: Reading | None = None


class Test(NamedTuple):
    """The paper expects that `one` scores more than `other`, far more, or the same."""

    one: Side
    expected: Expectation
    other: Side
    unit: str = "%"


class Claim(NamedTuple):
    figures: str
    text: str
    sweep: str
    tests: list[Test]


def verdict_on(expected: Expectation, row: Comparison) -> str:
    if row.p_value is None:
        return OPEN
    if row.shared_outcome:
        return CONSISTENT if expected == "the same" else NOT_SEEN
    if expected == "the same" and row.is_tied:
        return HOLDS
    if expected == "far more" and row.lead_high is not None and row.lead_high < MARGIN:
        return FAILS
    if not row.is_significant:
        return OPEN
    return HOLDS if expected != "the same" and row.gap > 0 else FAILS


def together(verdicts: Iterable[str]) -> str:
    """A claim holds if all its tests do, and fails if any does."""
    return min(verdicts, key=[FAILS, NOT_SEEN, OPEN, CONSISTENT, HOLDS].index)


def compared(test: Test, results: Results) -> Comparison:
    """Use the report's comparison if it has one. Judge any other pair alone, by the same rule."""
    one, other = (_group(side, results, test.unit) for side in (test.one, test.other))
    row = results.comparison_set(one.evaluation.name).between(one, other)
    if one.evaluation.selection.data == other.evaluation.selection.data:
        return row
    # The report does not compare scores on different puzzles, but a claim is about just that.
    examples = largest_spread(one.scores, other.scores, min(one.examples, other.examples))
    p_value = float(verdicts.p_value(one.spread, other.spread, examples))
    return replace(
        row,
        why_incomparable="",
        half_interval=float(verdicts.half_interval(one.spread, other.spread, examples)),
        p_value=p_value,
        p_adjusted=min(1, p_value * results.sweep.looks),
    )


def fall(group: Group) -> list[float]:
    """Return how far each seed's accuracy ends below its peak."""
    return [float(curve.max() - curve[-1]) for curve in group.curves]


def always(value: float) -> Reading:
    return lambda group: [value] * len(group.scores)


def probed(probe: int, metric: str, where: slice = slice(None)) -> Reading:
    """Average a probe's metric over a slice of its `x`. A seed without any value is left out."""

    def reading(group: Group) -> list[float]:
        by_seed = _series(group, probe, metric)
        known = ([value for value in values[where] if value is not None] for values in by_seed)
        return [fmean(values) for values in known if values]

    return reading


def alignment(probe: int) -> Reading:
    """Read the alignment score. A seed whose state overflows scores 0."""
    return lambda group: [score or 0 for (score,) in _series(group, probe, "score")]


def change_left(probe: int) -> Reading:
    """Read the state's last change as a share of its largest, or 1 if the state overflows."""

    def reading(group: Group) -> list[float]:
        changes = _series(group, probe, "state_change")
        return [1 if c[-1] is None else c[-1] / max(filter(None, c), default=1) for c in changes]

    return reading


def _series(group: Group, probe: int, metric: str) -> list[Sequence[float | None]]:
    name = group.cell.probes[probe].name
    return [t.probed[name].readings.metrics[metric] for t in group.trials if name in t.probed]


@dataclass(frozen=True, kw_only=True)
class _Rescored(Group):
    """A group whose scores are a reading in place of the final accuracies."""

    reading: list[float]
    read_on: int
    """How many examples the reading is a share of. With 0, it is judged by its seeds alone."""

    @property
    def examples(self) -> int:
        return self.read_on

    @property
    def example_scores(self) -> None:
        """A reading is stored only as its mean."""

    @property
    def succeeded(self) -> float | None:
        return super().succeeded if self.read_on else None

    @property
    def always_solves(self) -> bool:
        return False

    @property
    def scores(self) -> list[float]:
        return self.reading

    @property
    def cut_at(self) -> None:
        """A reading is not of one iteration, so it cannot be taken at an earlier one."""


def _group(side: Side, results: Results, unit: str) -> Group:
    group = [group for group in results.groups if group.cell.arm == side.arm][side.evaluation]
    if side.reading is None:
        return group
    probes = (probe.selection.count for probe in group.cell.probes)
    read_on = group.examples if side.reading is fall else min(probes, default=group.examples)
    return _Rescored(
        cell=group.cell,
        evaluation=group.evaluation,
        trials=group.trials,
        reading=side.reading(group),
        read_on=read_on if unit == "%" else 0,
    )
