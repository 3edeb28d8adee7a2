"""The effect of each axis of a grid, and of each pair. No cell is averaged with another.

So an axis has a line for each value of the others, and a heat map is a slice through the best cell.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from dtsweep.analysis.groups import Group
from dtsweep.report.figures.heat_maps import HeatMap, marks_of
from dtsweep.report.figures.labels import in_order
from dtsweep.report.figures.line_styles import COLOURS
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.text.words import show

MOST_HEAT_MAPS = 6


class Grid:
    """Scored groups of one sweep. The arm is an axis, and settings that vary together are one."""

    def __init__(self, groups: Sequence[Group], rank: Callable[[str], int]) -> None:
        values: dict[str, list[Any]] = {"arm": [group.cell.arm_label for group in groups]}
        for name in dict.fromkeys(name for group in groups for name in group.cell.axes):
            values[name] = [group.cell.settings.value(name) for group in groups]
        zipped = defaultdict(list)
        for name, column in values.items():
            if len(distinct := list(dict.fromkeys(column))) > 1:
                zipped[tuple(map(distinct.index, column))].append(name)
        self.axes = [", ".join(names) for names in zipped.values()]
        self.cells = {
            tuple(
                ", ".join(show(values[n][row]) for n in names) for names in zipped.values()
            ): group
            for row, group in enumerate(groups)
        }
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
