"""Which cells of one evaluation are compared, and the verdict on each pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from dtsweep.analysis import verdicts
from dtsweep.analysis.groups import Group
from dtsweep.analysis.likeness import same_runs, shared_length, unlike
from dtsweep.analysis.verdicts import Spread
from dtsweep.scores import SIGNIFICANCE

COLUMNS = [
    *("lead", "lead_low", "lead_high", "p_value", "p_adjusted", "verdict", "seeds_needed"),
    *("solved_verdict", "note"),
]
Verdict = Literal["better", "worse", "tied", "undecided", "incomparable"]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How far `group` is ahead of `other`. What needs two seeds a side is None without them."""

    group: Group
    other: Group
    within: int | None = None
    """The iteration at which both are read, where that is not each one's last."""
    obstacle: str = ""
    """Why they cannot be compared, if they cannot."""
    half_interval: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    is_tied: bool = False
    seeds_needed: int | None = None
    solved_p: float | None = None
    """Where every seed of both solves the test: the adjusted p of a difference in how soon."""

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
        return self.half_interval and self.gap - self.half_interval

    @property
    def lead_high(self) -> float | None:
        return self.half_interval and self.gap + self.half_interval

    @property
    def is_significant(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted <= SIGNIFICANCE

    @property
    def verdict(self) -> Verdict:
        """A lead that is surely too small to matter is a tie, however sure it is."""
        if self.obstacle or self.is_tied:
            return "incomparable" if self.obstacle else "tied"
        return "undecided" if not self.is_significant else "better" if self.gap > 0 else "worse"

    @property
    def solved_verdict(self) -> Literal["sooner", "later", "undecided"] | None:
        if self.solved_p is None or self.solved_p > SIGNIFICANCE:
            return None if self.solved_p is None else "undecided"
        own, its = (side.solving_spread.mean for side in self.sides)
        return "sooner" if own < its else "later"

    @property
    def note(self) -> str | None:
        if self.obstacle:
            return f"{self.obstacle[0].upper()}{self.obstacle[1:]}."
        said = [f"Both are read at iteration {self.within:,}."] if self.within else []
        if same_runs(*self.sides):
            said.append("They are the same runs.")
        elif cut := [side.label for side in self.sides if side.cut_short]:
            said.append(f"{' and '.join(cut)} {'was' if len(cut) == 1 else 'were'} cut short.")
        return " ".join(said) or None


def compare(pairs: Sequence[tuple[Group, Group]], looks: int, margin: float) -> list[Comparison]:
    """Judge the pairs together, corrected for how many of them can be compared."""
    rows = [
        Comparison(group=a, other=b, obstacle=unlike(a, b), within=shared_length(a, b))
        for a, b in pairs
    ]
    judged = _on_solving(
        _on_scores([row for row in rows if not row.obstacle], looks, margin), looks
    )
    return [row if row.obstacle else judged.pop(0) for row in rows]


def _on_scores(rows: list[Comparison], looks: int, margin: float) -> list[Comparison]:
    if not rows:
        return []
    one, other = (Spread.stacked([row.sides[n].spread for row in rows]) for n in range(2))
    raw = verdicts.p_value(one, other)
    corrected = verdicts.adjusted(raw, looks)
    tied = verdicts.is_tied(one, other, margin) | [same_runs(*row.sides) for row in rows]
    needed = np.full(len(rows), np.nan)
    if (is_open := ~(tied | (corrected <= SIGNIFICANCE))).any():
        needed[is_open] = verdicts.seeds_needed(one, other, looks, margin)[is_open]
    figures = np.column_stack([verdicts.half_interval(one, other), raw, corrected, needed]).tolist()
    known = ([None if math.isnan(value) else value for value in each] for each in figures)
    return [
        replace(row, half_interval=h, p_value=p, p_adjusted=q, is_tied=t, seeds_needed=n and int(n))
        for row, t, (h, p, q, n) in zip(rows, tied.tolist(), known, strict=True)
    ]


def _on_solving(rows: list[Comparison], looks: int) -> list[Comparison]:
    if not (solved := [r for r in rows if all(side.always_solves for side in r.sides)]):
        return rows
    sides = (Spread.stacked([row.sides[n].solving_spread for row in solved]) for n in range(2))
    corrected = np.nan_to_num(verdicts.adjusted(verdicts.p_value(*sides), looks), nan=1).tolist()
    found = dict(zip(map(id, solved), corrected, strict=True))
    return [replace(row, solved_p=found.get(id(row))) for row in rows]


class Contest:
    """The cells of one evaluation that may be compared, with results or not.

    Each is set against the baseline arm's cell at the same point of the grid. Where that arm has no
    such cell, or is the only arm, its first cell stands in. Results play no part in that choice.
    """

    def __init__(
        self, groups: Sequence[Group], arm: str, sweep: str | None, looks: int, margin: float
    ) -> None:
        self.groups, self.looks, self.margin = groups, looks, margin
        self._own = [group for group in groups if (group.sweep, group.cell.arm) == (sweep, arm)]
        self._by_point = {_point(each, each.cell.axes): each for each in reversed(self._own)}

    def baseline_of(self, group: Group) -> Group | None:
        """None for a cell that is itself a baseline."""
        if not self._own or group is (first := self._own[0]):
            return None
        if len(self._own) == len(self.groups):
            return first
        if (group.sweep, group.cell.arm) == (first.sweep, first.cell.arm):
            return None
        return self._by_point.get(_point(group, first.cell.axes), first)

    @cached_property
    def rows(self) -> list[Comparison]:
        """Each cell against its baseline, where both have a result."""
        pairs = ((group, self.baseline_of(group)) for group in self.groups if group.scores)
        scored = [(group, other) for group, other in pairs if other and other.scores]
        return compare(scored, self.looks, self.margin)

    @cached_property
    def ranking(self) -> list[Group]:
        """The cells with a result, best first.

        Of equal ones, the sooner to solve is first, and then the later in the spec. A cell that was
        cut short comes before one that it leads at that length.
        """
        scored = (group for group in reversed(self.groups) if group.scores)
        ranked = sorted(scored, key=lambda g: (-g.mean, g.solved_at or math.inf))
        for group in ranked[1:]:
            length = shared_length(group, ranked[0])
            if length and group.within(length).mean > ranked[0].within(length).mean:
                ranked = [group, *(each for each in ranked if each is not group)]
        return ranked

    def between(self, group: Group, other: Group) -> Comparison:
        """The pair's row if it has one, so that no two places disagree; else it is judged alone."""
        for row in self.rows:
            if {id(row.group), id(row.other)} == {id(group), id(other)}:
                return replace(row, group=group, other=other)
        return compare([(group, other)], self.looks, self.margin)[0]


def _point(group: Group, axes: tuple[str, ...]) -> tuple[object, ...]:
    return tuple(group.cell.values(axes).values())
