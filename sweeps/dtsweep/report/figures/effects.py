"""What each axis of a grid does, and each pair. No cell is averaged with another.

So an axis has a line for each value of the others, and a heat map is a slice through the best cell.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dtsweep.analysis.groups import Group
from dtsweep.report.figures.heat_maps import HeatMap, marks_of
from dtsweep.report.figures.labels import in_order
from dtsweep.report.figures.line_styles import COLOURS
from dtsweep.report.figures.plots import Plot, Series, marks_among
from dtsweep.text.words import show

MOST_HEAT_MAPS = 6


class Grid:
    """Some measured groups of one sweep. The arm is an axis, and those of a `zip` are one."""

    def __init__(self, groups: Sequence[Group]) -> None:
        values: dict[str, list[Any]] = {"arm": [group.cell.arm_label for group in groups]}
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
        self.levels = [in_order(column) for column in zip(*self.cells, strict=True)]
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
                marks = {
                    (columns.index(column), rows.index(row)): marks_of(group)
                    for (row, column), group in groups.items()
                }
                title = held and f"At {held}"
                maps.append(HeatMap(self.axes[x], self.axes[y], columns, rows, table, title, marks))
        return maps[:MOST_HEAT_MAPS]

    def _held(self, point: tuple[str, ...], *free: int) -> str:
        pairs = (
            pair for axis, pair in enumerate(zip(self.axes, point, strict=True)) if axis not in free
        )
        return "; ".join(value if name == "arm" else f"{name}={value}" for name, value in pairs)


def _series(label: str, line: list[tuple[int, Group]]) -> Series:
    line.sort(key=lambda each: each[0])
    x, groups = zip(*line, strict=True)
    return Series(
        label, x, [group.scores for group in groups], arm=groups[0].arm_label, **marks_among(groups)
    )
