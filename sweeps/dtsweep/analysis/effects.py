"""The main effect of each axis of a full grid, and the interaction of each pair of axes."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from dtsweep.analysis import verdicts
from dtsweep.analysis.comparable import why_incomparable
from dtsweep.analysis.contrasts import Contrast, contrast
from dtsweep.analysis.example_variance import spread_of_contrast
from dtsweep.analysis.groups import Group
from dtsweep.store.scores import SIGNIFICANCE, Floats
from dtsweep.text.words import show

Point = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Effect:
    """The change in the mean score from an axis's first level to another, over all other axes.

    With two axes, it is how much that change differs between two levels of the second.
    """

    axes: tuple[str, ...]
    levels: tuple[str, ...]
    first_levels: tuple[str, ...]
    effect: float | None = None
    at_first_level: float | None = None
    """For an interaction, the effect of its second axis where its first is at its first level."""
    low: float | None = None
    high: float | None = None
    p_adjusted: float | None = None
    verdict: Literal["better", "worse", "tied", "undecided", "incomparable", "unfinished"] = (
        "incomparable"
    )

    @property
    def is_settled(self) -> bool:
        return self.verdict in ("better", "worse")

    @property
    def changes(self) -> list[str]:
        """Each axis with its level, as in "alpha=1". An arm goes by its name."""
        pairs = zip(self.axes, self.levels, strict=True)
        return [level if axis == "arm" else f"{axis}={level}" for axis, level in pairs]


@dataclass(frozen=True)
class Effects:
    """The effects on one test. There are none unless its cells fill a grid."""

    rows: Sequence[Effect] = ()
    within: int | None = None
    """The iteration at which all cells are read, if one was cut short and another ran longer."""

    @property
    def is_factorial(self) -> bool:
        """Whether they say more than the comparisons do, which takes two axes."""
        return any(len(row.axes) > 1 and row.effect is not None for row in self.rows)

    def without_verdicts(self) -> "Effects":
        """Return them as they stand while runs are still to come."""
        return replace(self, rows=[replace(row, verdict="unfinished") for row in self.rows])


def grid_of(
    groups: Sequence[Group], arm_of: Callable[[Group], str]
) -> tuple[list[str], dict[Point, Group]]:
    """Return the axes, and each group by its levels. Settings that vary together are one axis."""
    values: dict[str, list[Any]] = {"arm": list(map(arm_of, groups))}
    for name in dict.fromkeys(name for group in groups for name in group.cell.axes):
        values[name] = [group.cell.value(name) for group in groups]
    zipped = defaultdict(list)
    for name, column in values.items():
        if len(distinct := list(dict.fromkeys(column))) > 1:
            zipped[tuple(map(distinct.index, column))].append(name)
    return [", ".join(names) for names in zipped.values()], {
        tuple(", ".join(show(values[n][row]) for n in names) for names in zipped.values()): group
        for row, group in enumerate(groups)
    }


def effects_of(
    groups: Sequence[Group], arm_of: Callable[[Group], str], looks: int, margin: float
) -> Effects:
    """Judge all the effects together, correcting for their number."""
    axes, cells = grid_of(groups, arm_of)
    levels = [list(dict.fromkeys(column)) for column in zip(*cells, strict=True)]
    is_full = len(groups) == len(cells) == math.prod(map(len, levels))
    if not (axes and is_full and all(group.scores for group in groups)):
        return Effects()
    rows, weights = zip(*_terms(axes, levels, list(cells)), strict=True)
    if any(why_incomparable(groups[0], group) for group in groups):
        return Effects(rows)

    cut_at = min((group.cut_at for group in groups if group.cut_at), default=math.inf)
    within = int(cut_at) if any(group.length > cut_at for group in groups) else None
    groups = [group.within(within) for group in groups]
    scores = _by_seed(groups)
    results = [contrast(scores, row, spread_of_contrast(groups, row)) for row in weights]
    adjusted = verdicts.adjusted(np.array([result.p_value for result in results]), looks)
    may_tie = min(len(group.scores) for group in groups) >= verdicts.SEEDS_FOR_A_TIE

    means = np.nanmean(scores, axis=1)

    def judged(row: Effect, of_cells: Floats, found: Contrast, p_value: float) -> Effect:
        value, low, high = map(float, found[:3])
        if len(row.axes) == 2:
            is_first = (
                np.array([point[axes.index(row.axes[0])] for point in cells]) == row.first_levels[0]
            )
            row = replace(row, at_first_level=-float((of_cells * is_first) @ means))
        row = replace(row, effect=round(value, 12) + 0.0, verdict="undecided")
        if math.isnan(p_value):
            return row
        row = replace(row, low=low, high=high, p_adjusted=p_value)
        if may_tie and max(-low, high) <= margin:
            return replace(row, verdict="tied")
        if p_value <= SIGNIFICANCE:
            return replace(row, verdict="better" if value > 0 else "worse")
        return row

    return Effects(list(map(judged, rows, weights, results, adjusted.tolist())), within)


def _terms(
    axes: list[str], levels: list[list[str]], points: list[Point]
) -> Iterator[tuple[Effect, Floats]]:
    """Yield each effect, still unmeasured, with the weight that it gives to each cell."""
    table = np.array(points)
    indices = range(len(axes))
    for chosen in (*itertools.combinations(indices, 1), *itertools.combinations(indices, 2)):
        firsts = tuple(levels[axis][0] for axis in chosen)
        for others in itertools.product(*(levels[axis][1:] for axis in chosen)):
            signs = np.ones(len(points))
            for axis, level, first in zip(chosen, others, firsts, strict=True):
                signs *= (table[:, axis] == level).astype(float) - (table[:, axis] == first)
            averaged_over = len(points) / math.prod(len(levels[axis]) for axis in chosen)
            names = tuple(axes[axis] for axis in chosen)
            yield Effect(axes=names, levels=others, first_levels=firsts), signs / averaged_over


def _by_seed(groups: Sequence[Group]) -> Floats:
    """Return `[cells, seeds]`, with 0 for a seed that diverged and NaN for one that is missing."""
    rows = [
        {trial.seed: 0.0 for trial in group.trials if trial.state == "diverged"} | group.finals
        for group in groups
    ]
    seeds = sorted(set().union(*rows))
    return np.array([[row.get(seed, math.nan) for seed in seeds] for row in rows])
