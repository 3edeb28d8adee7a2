"""Which cells of one evaluation are compared, and the verdict on each pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from dtsweep.analysis import verdicts
from dtsweep.analysis.groups import Group
from dtsweep.analysis.verdicts import SIGNIFICANCE, Spread

COLUMNS = ["lead", "lead_low", "lead_high", "p_value", "p_adjusted", "verdict", "seeds_needed"]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How far `group` is ahead of `other`. What needs two seeds a side is None without them."""

    group: Group
    other: Group
    margin: float | None
    p_value: float | None
    p_adjusted: float | None
    seeds_needed: int | None

    @property
    def lead(self) -> float:
        return round(self.group.mean - self.other.mean, 12)

    @property
    def lead_low(self) -> float | None:
        return self.margin and self.lead - self.margin

    @property
    def lead_high(self) -> float | None:
        return self.margin and self.lead + self.margin

    @property
    def is_settled(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted <= SIGNIFICANCE

    @property
    def verdict(self) -> Literal["better", "worse", "undecided"]:
        return "undecided" if not self.is_settled else "better" if self.lead > 0 else "worse"


def compare(pairs: Sequence[tuple[Group, Group]], looks: int) -> list[Comparison]:
    """Judge the pairs together, corrected for how many there are."""
    if not pairs:
        return []
    one, other = (
        Spread(*np.array([g.spread for g in side]).T) for side in zip(*pairs, strict=True)
    )
    raw = verdicts.p_value(one, other)
    corrected = verdicts.adjusted(raw, looks)
    needed = np.where(corrected <= SIGNIFICANCE, np.nan, verdicts.seeds_needed(one, other, looks))
    figures = np.column_stack([verdicts.lead_margin(one, other), raw, corrected, needed]).tolist()
    rows = ([None if math.isnan(value) else value for value in row] for row in figures)
    return [
        Comparison(group=a, other=b, margin=m, p_value=p, p_adjusted=q, seeds_needed=n and int(n))
        for (a, b), (m, p, q, n) in zip(pairs, rows, strict=True)
    ]


class Contest:
    """The cells of one evaluation that may be compared, with results or not.

    Each is set against the baseline arm's cell at the same point of the grid. Where that arm has no
    such cell, or is the only arm, its first cell stands in. Results play no part in that choice.
    """

    def __init__(self, groups: Sequence[Group], arm: str, sweep: str | None, looks: int) -> None:
        self.groups, self.looks = groups, looks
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
        return compare([(g, other) for g, other in pairs if other and other.scores], self.looks)

    @cached_property
    def ranking(self) -> list[Group]:
        """The cells with a result, best first. Of equal ones, the later in the spec is first."""
        return sorted((g for g in reversed(self.groups) if g.scores), key=lambda g: -g.mean)

    def between(self, group: Group, other: Group) -> Comparison:
        """The pair's row if it has one, so that no two places disagree; else it is judged alone."""
        for row in self.rows:
            if {id(row.group), id(row.other)} == {id(group), id(other)}:
                return replace(row, group=group, other=other)
        return compare([(group, other)], self.looks)[0]


def _point(group: Group, axes: tuple[str, ...]) -> tuple[object, ...]:
    return tuple(group.cell.values(axes).values())
