"""What each axis of a grid does, and each pair. No cell is averaged with another.

So an axis has a line for each value of the others, and a heat map is a slice through the best cell.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dtsweep.analysis.groups import Group
from dtsweep.report.figures import COLOURS, characters, width
from dtsweep.report.names import fitted, lines_in, wrapped
from dtsweep.report.plots import Plot, Series, cut_among, share_limit
from dtsweep.store.records import Cell
from dtsweep.words import show

MOST_HEAT_MAPS = 6


@dataclass(frozen=True)
class HeatMap:
    x_label: str
    y_label: str
    columns: list[str]
    rows: list[str]
    finals: list[list[float]]
    """NaN where there is no such cell, or no result."""
    held: str
    cut: list[tuple[int, int]]
    """The column and the row of each cell that was cut short."""


class Grid:
    """Some measured groups of one sweep. The arm is an axis, and those of a `zip` are one."""

    def __init__(self, groups: Sequence[Group]) -> None:
        values: dict[str, list[Any]] = {"arm": [_arm(group.cell) for group in groups]}
        for name in dict.fromkeys(name for group in groups for name in group.cell.axes):
            values[name] = [group.cell.settings.value(name) for group in groups]
        together = defaultdict(list)
        for name, column in values.items():
            if len(distinct := list(dict.fromkeys(column))) > 1:
                together[tuple(map(distinct.index, column))].append(name)
        self.axes = [", ".join(names) for names in together.values()]
        self.cells = {
            tuple(
                ", ".join(show(values[n][i]) for n in names) for names in together.values()
            ): group
            for i, group in enumerate(groups)
        }
        self.levels = [_ordered(column) for column in zip(*self.cells, strict=True)]
        self.best = max(self.cells, key=lambda point: self.cells[point].mean)

    def effects(self) -> list[Plot]:
        """A plot for each axis. With more lines than colours, only the best cell's is kept."""
        plots = []
        for axis, name in enumerate(self.axes):
            lines = defaultdict(list)
            for point, group in self.cells.items():
                lines[self._held(point, axis)].append((self.levels[axis].index(point[axis]), group))
            kept = {held: line for held, line in lines.items() if len(line) > 1}
            if len(kept) > len(COLOURS):
                kept = {held: kept[held] for held in [self._held(self.best, axis)] if held in kept}
            series = [_series(held, line) for held, line in kept.items()]
            if series and name != "arm":
                ticks = self.levels[axis]
                plots.append(Plot(name, "Accuracy", series, shares=True, ticks=ticks))
        return plots

    def heat_maps(self) -> list[HeatMap]:
        maps = []
        for y, x in itertools.combinations(range(len(self.axes)), 2):
            held = self._held(self.best, x, y)
            groups = {
                (point[y], point[x]): group
                for point, group in self.cells.items()
                if self._held(point, x, y) == held
            }
            rows, columns = self.levels[y], self.levels[x]
            if 2 * len(groups) > len(rows) * len(columns) + 2:  # Else they are hardly crossed.
                finals = {place: group.mean for place, group in groups.items()}
                table = [[finals.get((row, each), math.nan) for each in columns] for row in rows]
                cut = [
                    (columns.index(c), rows.index(r)) for (r, c), g in groups.items() if g.cut_short
                ]
                maps.append(HeatMap(self.axes[x], self.axes[y], columns, rows, table, held, cut))
        return maps[:MOST_HEAT_MAPS]

    def _held(self, point: tuple[str, ...], *free: int) -> str:
        pairs = (
            pair for axis, pair in enumerate(zip(self.axes, point, strict=True)) if axis not in free
        )
        return "; ".join(value if name == "arm" else f"{name}={value}" for name, value in pairs)


def draw_heat_maps(maps: Sequence[HeatMap]) -> Figure:
    import seaborn  # It takes seconds to load, and most reports have no heat map.

    columns = min(len(maps), 2 if width() > 5 else 1)
    room, rows = characters(1 / columns), -(-len(maps) // columns)
    names = [list(fitted(each.rows, room // 3).values()) for each in maps]
    tallest = max(min(len(own), 20) * (0.1 + 0.12 * lines_in(own)) for own in names)
    figure = Figure(figsize=(width(), rows * (0.9 + tallest)), layout="constrained")
    top = share_limit(max(v for each in maps for row in each.finals for v in [0, *row] if v >= 0))
    for index, each in enumerate(maps):
        axes, numbered = figure.add_subplot(rows, columns, index + 1), 7 * len(each.columns) <= room
        seaborn.heatmap(
            each.finals,
            ax=axes,
            vmin=0,
            vmax=top,
            cmap="cividis",
            cbar=not numbered,
            cbar_kws={"format": PercentFormatter(1)},
            annot=numbered,
            annot_kws={"size": 7},
            fmt=".0%" if top == 1 else ".1%",
            linewidths=1,
            xticklabels=list(fitted(each.columns, 16).values()),
            yticklabels=names[index],
        )
        for column, row in each.cut:
            axes.plot(column + 0.88, row + 0.25, "*", color="white", mec="black", mew=0.4, ms=6)
        axes.set(xlabel=each.x_label, ylabel=each.y_label)
        axes.set_title(wrapped(each.held and f"At {each.held}", room * 2 // 3), fontsize=7)
        axes.tick_params(length=0)
        axes.tick_params("y", labelrotation=0)
    return figure


def _arm(cell: Cell) -> str:
    return dict(cell.labels).get(cell.arm, cell.arm)


def _series(label: str, line: list[tuple[int, Group]]) -> Series:
    line.sort(key=lambda each: each[0])
    x, groups = zip(*line, strict=True)
    return Series(label, x, [group.scores for group in groups], cut=cut_among(groups))


def _ordered(values: Sequence[str]) -> list[str]:
    """Numbers by size, and all else as it was written."""
    distinct = list(dict.fromkeys(values))
    try:
        return sorted(distinct, key=float)
    except ValueError:
        return distinct
