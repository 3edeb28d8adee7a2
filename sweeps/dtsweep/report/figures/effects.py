"""The effect of each axis of a grid, and of each pair.

Only `interval_plot` averages cells. In the other plots, an axis has a line for each value of the
others, and a heat map is a slice through the best cell.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from dtsweep.analysis.effects import Effects, grid_of
from dtsweep.analysis.groups import Group
from dtsweep.report.figures.heat_maps import HeatMap, marks_of
from dtsweep.report.figures.labels import in_order
from dtsweep.report.figures.line_styles import COLOURS, GREY, LineStyle
from dtsweep.report.figures.plots import Plot, Series

MOST_HEAT_MAPS = 6
MOST_INTERVALS = 16
INTERVAL_STYLES = {
    "settled": LineStyle(COLOURS[0]),
    "not settled": LineStyle(COLOURS[1]),
    "no effect": LineStyle(GREY),
}


def interval_plot(effects: Effects) -> Plot:
    """Plot the effects with their intervals, in points. Of very many, plot the largest."""
    largest = sorted(effects.rows, key=lambda row: -abs(row.effect or 0))[:MOST_INTERVALS]
    rows = [row for row in effects.rows if row in largest]
    series = [Series("no effect", [-0.5, len(rows) - 0.5], [[0], [0]], "thin")]
    for x, row in enumerate(rows):
        label = "settled" if row.is_settled else "not settled"
        if row.low is not None and row.high is not None:
            series.append(Series(label, [x, x], [[100 * row.low], [100 * row.high]], "interval"))
        series.append(Series(label, [x], [[100 * (row.effect or 0)]], "points"))
    return Plot("", "Effect, in points", series, ticks=[" and ".join(row.changes) for row in rows])


class Grid:
    """Scored groups of one sweep. The arm is an axis, and settings that vary together are one."""

    def __init__(self, groups: Sequence[Group], rank: Callable[[str], int]) -> None:
        self.axes, self.cells = grid_of(groups, lambda group: group.cell.arm_label)
        self.levels = [in_order(column) for column in zip(*self.cells, strict=True)]
        self.best = min(self.cells, key=lambda point: rank(self.cells[point].label))

    def effects(self) -> list[Plot]:
        """Plot each axis. If it has more lines than there are colours, draw the best cell's."""
        plots = []
        for axis, (name, levels) in enumerate(zip(self.axes, self.levels, strict=True)):
            lines: dict[str, dict[int, Group]] = defaultdict(dict)
            for point, group in self.cells.items():
                lines[self._others(point, axis)][levels.index(point[axis])] = group
            series = [_series(label, line) for label, line in lines.items() if len(line) > 1]
            if len(series) > len(COLOURS):
                series = [line for line in series if line.label == self._others(self.best, axis)]
            if series and name != "arm":
                plots.append(Plot(name, "Accuracy", series, percent=True, ticks=levels))
        return plots

    def heat_maps(self) -> list[HeatMap]:
        maps = []
        for y, x in itertools.combinations(range(len(self.axes)), 2):
            others = self._others(self.best, x, y)
            rows, columns = self.levels[y], self.levels[x]
            finals, marks = [[math.nan] * len(columns) for _ in rows], {}
            for point, group in self.cells.items():
                if self._others(point, x, y) == others:
                    row, column = rows.index(point[y]), columns.index(point[x])
                    finals[row][column] = group.mean
                    marks[column, row] = marks_of(group)
            if 2 * len(marks) > len(rows) * len(columns) + 2:  # Otherwise it is mostly empty.
                title = f"At {others}" if others else ""
                maps.append(
                    HeatMap(self.axes[x], self.axes[y], columns, rows, finals, title, marks)
                )
        return maps[:MOST_HEAT_MAPS]

    def _others(self, point: tuple[str, ...], *varied: int) -> str:
        """Describe a point by its values on every axis except the varied ones."""
        return "; ".join(
            point[axis] if name == "arm" else f"{name}={point[axis]}"
            for axis, name in enumerate(self.axes)
            if axis not in varied
        )


def _series(label: str, line: dict[int, Group]) -> Series:
    groups = [line[x] for x in sorted(line)]
    scores = [group.scores for group in groups]
    return Series(label, sorted(line), scores, groups=groups, arm=groups[0].arm_label)
