"""Which cells of one evaluation are compared, and the verdict on each pair."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from dtsweep.analysis import verdicts
from dtsweep.analysis.comparable import same_runs, shared_length, unlike
from dtsweep.analysis.example_variance import spread_of_lead
from dtsweep.analysis.groups import Group
from dtsweep.analysis.speed import Speed, compare_speed, fastest_first
from dtsweep.analysis.verdicts import ALL_EXAMPLES, ExampleSpread, Spread
from dtsweep.cells.baselines import Baselines
from dtsweep.store.scores import SIGNIFICANCE
from dtsweep.text.words import percent

COLUMNS = [
    *("lead", "lead_low", "lead_high", "p_value", "p_adjusted", "verdict", "seeds_needed"),
    *("solved_verdict", "note"),
]
Verdict = Literal[
    "incomparable", "both_solve", "neither_solves", "tied", "better", "worse", "undecided"
]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How far `group` is ahead of `other`. What needs two seeds a side is None without them."""

    group: Group
    other: Group
    within: int | None = None
    """The iteration at which both are read, where that is not each one's last."""
    obstacle: str = ""
    """Why they cannot be compared, if they cannot."""
    margin: float
    half_interval: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    is_tied: bool = False
    seeds_needed: int | None = None
    needs_examples: bool = False
    """Whether it is open because the test is small, which more seeds would not mend."""
    speed: Speed | None = None
    """Where every seed of both solves the test. Its p-value is adjusted."""

    @cached_property
    def sides(self) -> tuple[Group, Group]:
        """The two, as they are compared."""
        return self.group.within(self.within), self.other.within(self.within)

    @property
    def gap(self) -> float:
        return round(self.sides[0].mean - self.sides[1].mean, 12)

    @property
    def lead(self) -> float | None:
        return None if self.obstacle else self.gap

    @property
    def lead_low(self) -> float | None:
        return self._end_of_interval(-1)

    @property
    def lead_high(self) -> float | None:
        return self._end_of_interval(+1)

    def _end_of_interval(self, direction: int) -> float | None:
        """Seeds that all end alike may have missed another outcome, of which they say nothing."""
        if self.half_interval is None:
            return None
        distance = self.half_interval
        if self.shared_outcome:
            own, other = self.sides
            moving = own if (direction < 0) == (self.shared_outcome == "both_solve") else other
            distance = max(distance, verdicts.unseen_rate(len(moving.scores)))
        elif not (self.is_tied or any(side.sd for side in self.sides)):
            return None
        return min(1.0, max(-1.0, self.gap + direction * distance))

    @cached_property
    def shared_outcome(self) -> Literal["both_solve", "neither_solves"] | None:
        """What every seed of both did. It says what was seen, and nothing of other seeds."""
        if self.obstacle or min(len(side.scores) for side in self.sides) < 2:
            return None
        if all(side.succeeded == 1 for side in self.sides):
            return "both_solve"
        best = max(max(side.scores) for side in self.sides)
        return "neither_solves" if round(best, 12) <= self.margin else None

    @property
    def is_level(self) -> bool:
        """Whether the comparison is over, and has no winner."""
        return bool(self.shared_outcome or self.is_tied)

    @property
    def is_significant(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted <= SIGNIFICANCE

    @property
    def verdict(self) -> Verdict:
        """A lead that is surely too small to matter is a tie, however sure it is."""
        if self.obstacle:
            return "incomparable"
        if self.is_level:
            return self.shared_outcome or "tied"
        if not self.is_significant:
            return "undecided"
        return "better" if self.gap > 0 else "worse"

    @property
    def solved_verdict(self) -> Literal["sooner", "later", "undecided"] | None:
        if self.speed is None:
            return None
        if self.speed.p_value > SIGNIFICANCE:
            return "undecided"
        return "sooner" if self.speed.ratio < 1 else "later"

    @property
    def note(self) -> str | None:
        if self.obstacle:
            return f"{self.obstacle[0].upper()}{self.obstacle[1:]}."
        said = [f"Both are read at iteration {self.within:,}."] if self.within else []
        if same_runs(*self.sides):
            said.append("They are the same runs.")
        elif cut := [side.label for side in self.sides if side.cut_short]:
            said.append(f"{' and '.join(cut)} {'was' if len(cut) == 1 else 'were'} cut short.")
        own, other = (side.position_accuracy for side in self.sides)
        if self.shared_outcome == "neither_solves" and own is not None and other is not None:
            said.append(f"It has {percent(own)} of positions right, against {percent(other)}.")
        if self.needs_examples:
            said.append("The test needs more examples.")
        return " ".join(said) or None


def compare(pairs: Sequence[tuple[Group, Group]], looks: int, margin: float) -> list[Comparison]:
    """Judge the pairs together, corrected for how many of them can be compared."""
    rows = [
        Comparison(
            group=a, other=b, obstacle=unlike(a, b), within=shared_length(a, b), margin=margin
        )
        for a, b in pairs
    ]
    judged = _on_speed(_on_scores([row for row in rows if not row.obstacle], looks, margin), looks)
    return [row if row.obstacle else judged.pop(0) for row in rows]


def _on_scores(rows: list[Comparison], looks: int, margin: float) -> list[Comparison]:
    if not rows:
        return []
    one, other = (Spread.stacked([row.sides[n].spread for row in rows]) for n in range(2))
    examples = ExampleSpread.stacked([spread_of_lead(*row.sides) for row in rows])
    raw = verdicts.p_value(one, other, examples)
    corrected = verdicts.adjusted(raw, looks)
    tied = verdicts.is_tied(one, other, examples, margin) | [same_runs(*row.sides) for row in rows]
    is_open = ~(tied | (corrected <= SIGNIFICANCE) | [bool(row.shared_outcome) for row in rows])
    needed, too_few_examples = np.full(len(rows), np.nan), np.zeros(len(rows), dtype=bool)
    if is_open.any():
        needed[is_open] = verdicts.seeds_needed(one, other, examples, looks, margin)[is_open]
        by_seeds_alone = verdicts.is_decided(one, other, ALL_EXAMPLES, looks, margin)
        never_wins = verdicts.by_examples(1, examples._replace(variance=0)) > SIGNIFICANCE
        too_few_examples = is_open & (by_seeds_alone | never_wins) & np.isnan(needed)
    half = verdicts.half_interval(one, other, examples)
    return [
        replace(
            row,
            half_interval=_known(half[at]),
            p_value=_known(raw[at]),
            p_adjusted=_known(corrected[at]),
            is_tied=bool(tied[at]),
            seeds_needed=None if math.isnan(needed[at]) else int(needed[at]),
            needs_examples=bool(too_few_examples[at]),
        )
        for at, row in enumerate(rows)
    ]


def _on_speed(rows: list[Comparison], looks: int) -> list[Comparison]:
    speeds = {at: speed for at, row in enumerate(rows) if (speed := compare_speed(*row.sides))}
    raw = np.array([speed.p_value for speed in speeds.values()])
    corrected = np.nan_to_num(verdicts.adjusted(raw, looks), nan=1).tolist()
    for at, p_value in zip(speeds, corrected, strict=True):
        speeds[at] = speeds[at]._replace(p_value=p_value)
    return [replace(row, speed=speeds.get(at)) for at, row in enumerate(rows)]


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


class ComparisonSet:
    """The cells of one evaluation that may be compared, with results or not.

    Each is set against the baseline arm's cell at the same point of the grid. Where that arm has no
    such cell, or is the only arm, its first cell stands in. Results play no part in that choice.
    """

    def __init__(
        self, groups: Sequence[Group], arm: str, sweep: str | None, looks: int, margin: float
    ) -> None:
        self.groups, self.looks, self.margin = groups, looks, margin
        self._own = [group for group in groups if (group.sweep, group.cell.arm) == (sweep, arm)]

    @cached_property
    def _baselines(self) -> Baselines[Group]:
        return Baselines([(each, each.cell.settings) for each in self._own], self._own[0].cell.axes)

    def baseline_of(self, group: Group) -> Group | None:
        """None for a cell that is itself a baseline."""
        if not self._own or group is (first := self._own[0]):
            return None
        if len(self._own) == len(self.groups):
            return first
        if (group.sweep, group.cell.arm) == (first.sweep, first.cell.arm):
            return None
        return self._baselines.at(group.cell.settings)

    @cached_property
    def rows(self) -> list[Comparison]:
        """Each cell against its baseline, where both have a result."""
        pairs = ((group, self.baseline_of(group)) for group in self.groups if group.scores)
        scored = [(group, other) for group, other in pairs if other and other.scores]
        return compare(scored, self.looks, self.margin)

    @cached_property
    def ranking(self) -> list[Group]:
        """The cells with a result, best first.

        Of equal ones, the faster to solve is first, and then the later in the spec. A cell that was
        cut short comes before one that it leads at that length.
        """
        scored = [group for group in reversed(self.groups) if group.scores]
        ranked = sorted(fastest_first(scored), key=lambda group: -group.mean)
        for group in ranked[1:]:
            length = shared_length(group, ranked[0])
            if length and group.within(length).mean > ranked[0].within(length).mean:
                ranked = [group, *(each for each in ranked if each is not group)]
        return ranked

    @cached_property
    def leaders(self) -> list[Group]:
        """The best cell and those that are level with it. The fastest to solve is first."""

        def is_level(group: Group) -> bool:
            row = self.between(best, group)
            return row.is_level or row.lead == 0

        best, *rest = self.ranking
        top = [best, *itertools.takewhile(is_level, rest)]
        return fastest_first(top) if all(group.always_solves for group in top) else top

    def between(self, group: Group, other: Group) -> Comparison:
        """The pair's row if it has one, so that no two places disagree; else it is judged alone."""
        for row in self.rows:
            if row.group is group and row.other is other:
                return row
            if row.group is other and row.other is group:
                speed = row.speed and row.speed._replace(ratio=1 / row.speed.ratio)
                return replace(row, group=group, other=other, speed=speed)
        return compare([(group, other)], self.looks, self.margin)[0]
