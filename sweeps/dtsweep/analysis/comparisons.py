"""Which cells of one evaluation are compared, and the verdict on each pair."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from dtsweep.analysis import verdicts
from dtsweep.analysis.comparable import same_runs, shared_length, why_incomparable
from dtsweep.analysis.example_variance import spread_of_lead
from dtsweep.analysis.groups import Group
from dtsweep.analysis.ranking import best_first
from dtsweep.analysis.speed import Speed, compare_speed, fastest_first
from dtsweep.analysis.tuning import unequal_tuning
from dtsweep.analysis.verdicts import ALL_EXAMPLES, ExampleSpread, Spread
from dtsweep.cells.baselines import Baselines
from dtsweep.store.scores import SIGNIFICANCE
from dtsweep.text.words import percent

Verdict = Literal[
    "incomparable",
    "unfinished",
    "both_solve",
    "neither_solves",
    "tied",
    "better",
    "worse",
    "undecided",
]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How far `group` is ahead of `other`. The statistics are None unless both have two seeds."""

    group: Group
    other: Group
    margin: float
    """A lead whose interval lies within this of 0 is a tie."""
    within: int | None = None
    """The iteration at which both are read, if that is not the last iteration of each."""
    why_incomparable: str = ""
    is_unfinished: bool = False
    """Whether runs are still to come. To judge before then would be one more look at the seeds."""
    half_interval: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    is_tied: bool = False
    seeds_needed: int | None = None
    needs_examples: bool = False
    """Whether it is undecided because the test is too small, so that more seeds would not help."""
    speed: Speed | None = None
    """Which solves the test sooner, if every seed of both solves it. The p-value is adjusted."""

    @cached_property
    def sides(self) -> tuple[Group, Group]:
        """The two groups, cut to the iteration at which they are compared."""
        return self.group.within(self.within), self.other.within(self.within)

    @property
    def gap(self) -> float:
        return round(self.sides[0].mean - self.sides[1].mean, 12)

    @property
    def lead(self) -> float | None:
        return None if self.why_incomparable else self.gap

    @property
    def lead_low(self) -> float | None:
        return self._end_of_interval(-1)

    @property
    def lead_high(self) -> float | None:
        return self._end_of_interval(+1)

    def _end_of_interval(self, direction: int) -> float | None:
        if self.half_interval is None:
            return None
        distance = self.half_interval
        if self.shared_outcome:
            # Seeds that all ended alike may have missed the opposite outcome. Widen this end by
            # how often that could happen on the side where it would move the lead this way.
            one, other = self.sides
            side = one if (direction < 0) == (self.shared_outcome == "both_solve") else other
            distance = max(distance, verdicts.chance_of_missed_outcome(len(side.scores)))
        elif not (self.is_tied or any(side.sd for side in self.sides)):
            return None
        return min(1.0, max(-1.0, self.gap + direction * distance))

    @cached_property
    def shared_outcome(self) -> Literal["both_solve", "neither_solves"] | None:
        """The outcome of every seed of both cells, if all agree. Other seeds might not."""
        if self.why_incomparable or min(len(side.scores) for side in self.sides) < 2:
            return None
        if all(side.succeeded == 1 for side in self.sides):
            return "both_solve"
        best = max(max(side.scores) for side in self.sides)
        return "neither_solves" if round(best, 12) <= self.margin else None

    @property
    def is_level(self) -> bool:
        """Whether the comparison is decided, and has no winner."""
        return bool(self.shared_outcome or self.is_tied)

    @property
    def is_significant(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted <= SIGNIFICANCE

    @property
    def verdict(self) -> Verdict:
        if self.why_incomparable:
            return "incomparable"
        if self.is_unfinished:
            return "unfinished"
        if self.is_level:  # A lead that is too small to matter is a tie, even if it is significant.
            return self.shared_outcome or "tied"
        if not self.is_significant:
            return "undecided"
        return "better" if self.gap > 0 else "worse"

    @property
    def solved_verdict(self) -> Literal["sooner", "later", "undecided"] | None:
        if self.speed is None or self.is_unfinished:
            return None
        if self.speed.p_value > SIGNIFICANCE:
            return "undecided"
        return "sooner" if self.speed.ratio < 1 else "later"

    @property
    def unequal_tuning(self) -> str:
        """A clause on how one of the two had more tuning than the other, or "" if neither had."""
        return "" if same_runs(self.group, self.other) else unequal_tuning(self.group, self.other)

    @property
    def note(self) -> str | None:
        if reason := self.why_incomparable:
            return f"{reason[0].upper()}{reason[1:]}."
        sentences = [f"Both are read at iteration {self.within:,}."] if self.within else []
        if same_runs(*self.sides):
            sentences.append("They are the same runs.")
        elif cut := [side.label for side in self.sides if side.cut_short]:
            sentences.append(f"{' and '.join(cut)} {'was' if len(cut) == 1 else 'were'} cut short.")
        one, other = (side.position_accuracy for side in self.sides)
        if self.shared_outcome == "neither_solves" and one is not None and other is not None:
            sentences.append(f"It has {percent(one)} of positions right, against {percent(other)}.")
        if clause := self.unequal_tuning:
            sentences.append(f"The tuning was unequal: {clause}.")
        if self.needs_examples:
            sentences.append("The test needs more examples.")
        return " ".join(sentences) or None


class ComparisonSet:
    """The cells of one evaluation that are compared with each other, with results or not.

    Each cell is compared with the baseline arm's cell at the same grid point. If that arm has no
    such cell, or is the only arm, its first cell is used. Results never affect that choice.
    """

    def __init__(
        self,
        groups: Sequence[Group],
        arm: str,
        sweep: str | None,
        looks: int,
        margin: float,
        is_unfinished: bool = False,
    ) -> None:
        self.is_unfinished = is_unfinished
        self.groups, self.looks, self.margin = groups, looks, margin
        self._baseline_arm = [g for g in groups if (g.sweep, g.cell.arm) == (sweep, arm)]

    @cached_property
    def _baselines(self) -> Baselines[Group]:
        groups = self._baseline_arm
        return Baselines([(group, group.cell.value) for group in groups], groups[0].cell.axes)

    def baseline_of(self, group: Group) -> Group | None:
        """Return the group that this one is compared with, or None if it is a baseline itself."""
        first = next(iter(self._baseline_arm), None)
        if first is None or group is first:
            return None
        if len(self._baseline_arm) == len(self.groups):
            return first
        if (group.sweep, group.cell.arm) == (first.sweep, first.cell.arm):
            return None
        return self._baselines.at(group.cell.value)

    @cached_property
    def rows(self) -> list[Comparison]:
        """The comparison of each cell with its baseline, where both have a result."""
        pairs = ((group, self.baseline_of(group)) for group in self.groups if group.scores)
        return self._compare([(group, other) for group, other in pairs if other and other.scores])

    @cached_property
    def ranking(self) -> list[Group]:
        return best_first(self.groups)

    @cached_property
    def leaders(self) -> list[Group]:
        """The best cell and the cells that are level with it, with the fastest to solve first."""
        best, *rest = self.ranking

        def is_level(group: Group) -> bool:
            row = self.between(best, group)
            return row.is_level or row.lead == 0

        top = [best, *itertools.takewhile(is_level, rest)]
        return fastest_first(top) if all(group.always_solves for group in top) else top

    def between(self, group: Group, other: Group) -> Comparison:
        """Compare any two. A pair in `rows` gets that row, so that text and tables agree."""
        for row in self.rows:
            if row.group is group and row.other is other:
                return row
            if row.group is other and row.other is group:
                speed = row.speed and row.speed._replace(ratio=1 / row.speed.ratio)
                return replace(row, group=group, other=other, speed=speed)
        return self._compare([(group, other)])[0]

    def _compare(self, pairs: Sequence[tuple[Group, Group]]) -> list[Comparison]:
        """Judge the pairs together, correcting for how many of them are comparable."""
        rows = [
            Comparison(
                group=group,
                other=other,
                margin=self.margin,
                within=shared_length(group, other),
                why_incomparable=why_incomparable(group, other),
                is_unfinished=self.is_unfinished,
            )
            for group, other in pairs
        ]
        comparable = [row for row in rows if not row.why_incomparable]
        judged = _judge_speeds(_judge_scores(comparable, self.looks, self.margin), self.looks)
        return [row if row.why_incomparable else judged.pop(0) for row in rows]


def _judge_scores(rows: list[Comparison], looks: int, margin: float) -> list[Comparison]:
    """Fill in the statistics of the rows. Every array here has one entry for each row."""
    if not rows:
        return []
    one, other = (Spread(*np.array([row.sides[n].spread for row in rows]).T) for n in (0, 1))
    examples = ExampleSpread(*np.array([spread_of_lead(*row.sides) for row in rows]).T)
    p_values = verdicts.p_value(one, other, examples)
    adjusted = verdicts.adjusted(p_values, looks)
    tied = verdicts.is_tied(one, other, examples, margin) | [same_runs(*row.sides) for row in rows]
    undecided = ~(tied | (adjusted <= SIGNIFICANCE) | [bool(row.shared_outcome) for row in rows])
    seeds_needed = np.full(len(rows), np.nan)
    needs_examples = np.zeros(len(rows), dtype=bool)
    if undecided.any():
        estimates = verdicts.seeds_needed(one, other, examples, looks, margin)
        seeds_needed[undecided] = estimates[undecided]
        decided_by_seeds = verdicts.is_decided(one, other, ALL_EXAMPLES, looks, margin)
        no_lead_can_win = verdicts.mcnemar_p_value(1, examples._replace(variance=0)) > SIGNIFICANCE
        needs_examples = undecided & (decided_by_seeds | no_lead_can_win) & np.isnan(seeds_needed)
    half_intervals = verdicts.half_interval(one, other, examples)
    return [
        replace(
            row,
            half_interval=_none_if_nan(half_intervals[index]),
            p_value=_none_if_nan(p_values[index]),
            p_adjusted=_none_if_nan(adjusted[index]),
            is_tied=bool(tied[index]),
            seeds_needed=None if math.isnan(seeds_needed[index]) else int(seeds_needed[index]),
            needs_examples=bool(needs_examples[index]),
        )
        for index, row in enumerate(rows)
    ]


def _judge_speeds(rows: list[Comparison], looks: int) -> list[Comparison]:
    speeds = [compare_speed(*row.sides) for row in rows]
    p_values = np.array([speed.p_value for speed in speeds if speed])
    adjusted = np.nan_to_num(verdicts.adjusted(p_values, looks), nan=1).tolist()
    return [
        replace(row, speed=speed._replace(p_value=adjusted.pop(0))) if speed else row
        for row, speed in zip(rows, speeds, strict=True)
    ]


def _none_if_nan(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
