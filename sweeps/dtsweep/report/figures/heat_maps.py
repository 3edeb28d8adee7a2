"""Accuracy as a colour: by two axes of a grid, or by size and iterations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dtsweep.analysis.groups import Group
from dtsweep.analysis.results_table import FOOTNOTES, STAR
from dtsweep.report.figures.chart import accuracy_limit
from dtsweep.report.figures.labels import breadth, fitted, lines_in, wrapped
from dtsweep.report.figures.plots import DIVERGED_CAPTION
from dtsweep.report.figures.style import characters, width

CROSS = "\u00d7"


@dataclass(frozen=True)
class HeatMap:
    x_label: str
    y_label: str
    columns: list[str]
    rows: list[str]
    finals: list[list[float]]
    """The accuracies by row and column, with NaN where there is no cell or no result."""
    title: str
    marks: Mapping[tuple[int, int], str]
    """The stars and crosses, by column and row."""


def marks_of(group: Group) -> str:
    return (STAR if group.cut_short else "") + (CROSS if group.count("diverged") else "")


def marks_caption(maps: Sequence[HeatMap]) -> str:
    used = "".join(marks for heat_map in maps for marks in heat_map.marks.values())
    captions = {STAR: FOOTNOTES[STAR], CROSS: DIVERGED_CAPTION}
    return "".join(f" {caption}" for mark, caption in captions.items() if mark in used)


def by_size_and_iterations(label: str, line: Sequence[Group], last: int) -> HeatMap:
    """A test that had converged keeps its last accuracy, and one that was cut short ends."""
    half_doublings = range(math.ceil(2 * math.log2(last)) + 1)
    iterations = sorted({min(last, round(2 ** (step / 2))) for step in half_doublings})

    def accuracy(group: Group, iteration: int) -> float:
        if not group.measured:  # Every seed diverged.
            return 0
        index = np.searchsorted(group.iterations, iteration, "right") - 1
        unknown = index < 0 or (group.cut_short and iteration > group.length)
        return math.nan if unknown else float(group.scored_curves[:, index].mean())

    groups = line[::-1]
    finals = [[accuracy(group, iteration) for iteration in iterations] for group in groups]
    columns, rows = [f"{n:,}" for n in iterations], [f"{group.size:,.0f}" for group in groups]
    marks = {(len(columns) - 1, row): marks_of(group) for row, group in enumerate(groups)}
    return HeatMap("Iterations", "Size", columns, rows, finals, label, marks)


def draw_heat_maps(maps: Sequence[HeatMap], inches_each: float = 2.6) -> Figure:
    columns = min(len(maps), max(1, int(width() / inches_each)))
    room, rows = characters(0.88 / columns), math.ceil(len(maps) / columns)
    row_names = [list(fitted(heat_map.rows, room // 3).values()) for heat_map in maps]
    titles = fitted((heat_map.title for heat_map in maps), room * 2 // 3)
    tallest = max(min(len(names), 20) * (0.06 + 0.12 * lines_in(names)) for names in row_names)
    height = 0.7 + max(0.7, tallest) + 0.12 * lines_in(titles.values())
    figure = Figure(figsize=(width(), rows * height), layout="constrained")
    top = accuracy_limit(max(np.nan_to_num(heat_map.finals).max() for heat_map in maps))
    for number, (heat_map, names) in enumerate(zip(maps, row_names, strict=True), start=1):
        axes = figure.add_subplot(rows, columns, number)
        mesh = axes.pcolormesh(heat_map.finals, vmin=0, vmax=top, cmap="cividis")
        axes.invert_yaxis()
        axes.spines[:].set_visible(False)
        square_room = int(room - max(map(breadth, names)) - 4) // len(heat_map.columns)
        for (row, column), value in np.ndenumerate(heat_map.finals):
            text = heat_map.marks.get((column, row), "")
            if square_room >= 7 and value >= 0:
                text = format(value, ".0%" if top == 1 else ".1%") + text
            if text:
                colour = "white" if value < top / 2 else "black"
                axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=7, c=colour)
        column_names = fitted(heat_map.columns, max(7, square_room - 1)).values()
        axes.set_xticks(np.arange(len(column_names)) + 0.5, column_names)
        axes.set_yticks(np.arange(len(names)) + 0.5, names)
        axes.set(xlabel=wrapped(heat_map.x_label, room // 2), ylabel=wrapped(heat_map.y_label, 14))
        axes.set_title(titles[heat_map.title], fontsize=7)
        axes.tick_params(length=0)
    figure.colorbar(mesh, ax=figure.axes, format=PercentFormatter(1), aspect=20 * rows, pad=0.02)
    return figure
