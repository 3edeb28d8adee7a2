"""Judging a claim from stored sweeps, by the report's own rule for verdicts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

from dtsweep.analysis import verdicts
from dtsweep.analysis.comparisons import Comparison
from dtsweep.analysis.groups import Group
from dtsweep.analysis.tables import Results

HOLDS, FAILS, OPEN = "Holds", "Does not hold", "Undecided"
MARGIN = 0.1
"""A lead within this is a tie. The specs give their reports the same margin."""

Expectation = Literal["more", "far more", "the same"]
Reading = Callable[[Group], list[float]]
"""A number for each seed of a cell."""


class Side(NamedTuple):
    """An arm's score on an evaluation, or with `reading` something else about its seeds."""

    arm: str
    evaluation: int = -1
    reading: Reading | None = None


class Test(NamedTuple):
    """The paper expects that `one` has this much, beside `other`."""

    one: Side
    expected: Expectation
    other: Side
    unit: str = "%"


class Claim(NamedTuple):
    figures: str
    text: str
    sweep: str
    tests: list[Test]


def verdict_on(expected: Expectation, found: Comparison) -> str:
    """Where no seed differs from the rest of its cell, the lead's interval is the lead alone."""
    if found.p_value is None:
        return OPEN
    one, other = found.sides
    if expected == "the same" and verdicts.is_tied(one.spread, other.spread, MARGIN):
        return HOLDS
    if expected == "far more" and found.gap + (found.half_interval or 0) < MARGIN:
        return FAILS
    if not found.is_significant:
        return OPEN
    return HOLDS if expected != "the same" and found.gap > 0 else FAILS


def together(verdicts: Iterable[str]) -> str:
    """A claim holds if all its tests do, and fails if any does."""
    return min(verdicts, key=[FAILS, OPEN, HOLDS].index)


def compared(test: Test, results: Results) -> Comparison:
    """The report's own row where it has one. Any other pair is judged alone, by the same rule."""
    one, other = _group(test.one, results), _group(test.other, results)
    return results.contest(one.evaluation.name).between(one, other)


def fall(group: Group) -> list[float]:
    """How far accuracy ends below its peak."""
    return [float(curve.max() - curve[-1]) for curve in group.curves]


def always(value: float) -> Reading:
    return lambda group: [value] * len(group.scores)


def probed(probe: int, metric: str, where: slice = slice(None)) -> Reading:
    """The mean of a probe's metric over some of its `x`. A seed without any value is left out."""

    def reading(group: Group) -> list[float]:
        found = _series(group, probe, metric)
        known = ([value for value in values[where] if value is not None] for values in found)
        return [fmean(values) for values in known if values]

    return reading


def change_left(probe: int) -> Reading:
    """The state's last change as a share of its largest. One that overflows has all of it left."""

    def reading(group: Group) -> list[float]:
        changes = _series(group, probe, "state_change")
        return [1 if c[-1] is None else c[-1] / max(filter(None, c), default=1) for c in changes]

    return reading


def _series(group: Group, probe: int, metric: str) -> list[Sequence[float | None]]:
    name = group.cell.probes[probe].name
    return [t.probed[name].readings.metrics[metric] for t in group.trials if name in t.probed]


@dataclass(frozen=True, kw_only=True)
class _Rescored(Group):
    reading: list[float]

    @property
    def scores(self) -> list[float]:
        return self.reading

    @property
    def cut_at(self) -> None:
        """A reading is not of one iteration, so it cannot be taken at an earlier one."""


def _group(side: Side, results: Results) -> Group:
    group = [each for each in results.groups if each.cell.arm == side.arm][side.evaluation]
    if side.reading is None:
        return group
    same = {"cell": group.cell, "evaluation": group.evaluation, "trials": group.trials}
    return _Rescored(**same, reading=side.reading(group))  # type: ignore[arg-type]
