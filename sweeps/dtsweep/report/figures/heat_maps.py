"""Accuracy as a colour: by two axes of a grid, and by size and iterations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dtsweep.analysis.groups import Group
from dtsweep.report.figures.labels import breadth, fitted, lines_in, wrapped
from dtsweep.report.figures.plots import share_limit
from dtsweep.report.figures.style import characters, width


@dataclass(frozen=True)
class HeatMap:
    x_label: str
    y_label: str
    columns: list[str]
    rows: list[str]
    finals: list[list[float]]
    """NaN where there is no such cell, or no result."""
    title: str
    marks: Mapping[tuple[int, int], str]
    """By column and row."""


def marks_of(group: Group) -> str:
    return "*" * bool(group.cut_short) + "\u00d7" * bool(group.count("diverged"))


def by_size_and_iterations(label: str, line: Sequence[Group], last: int) -> HeatMap:
    """A test that had stopped changing keeps its last accuracy, and one that was cut short ends."""
    steps = np.arange(math.ceil(2 * math.log2(last)) + 1)
    at = sorted({min(last, round(2 ** (step / 2))) for step in steps})

    def accuracy(group: Group, iteration: int) -> float:
        if not group.measured:  # Every seed diverged.
            return 0
        read = np.searchsorted(group.iterations, iteration, "right") - 1
        unknown = read < 0 or (group.cut_short and iteration > group.length)
        return math.nan if unknown else float(group.scored_curves[:, read].mean())

    line = line[::-1]
    finals, sizes = [[accuracy(g, n) for n in at] for g in line], [f"{g.size:,.0f}" for g in line]
    marks = {(len(at) - 1, row): marks_of(group) for row, group in enumerate(line)}
    return HeatMap("Iterations", "Size", [f"{n:,}" for n in at], sizes, finals, label, marks)


def draw_heat_maps(maps: Sequence[HeatMap], inches_each: float = 2.6) -> Figure:
    columns = min(len(maps), max(1, int(width() / inches_each)))
    room, rows = characters(0.88 / columns), -(-len(maps) // columns)
    names = [list(fitted(each.rows, room // 3).values()) for each in maps]
    titles = fitted((each.title for each in maps), room * 2 // 3)
    tallest = max(min(len(own), 20) * (0.06 + 0.12 * lines_in(own)) for own in names)
    height = 0.7 + max(0.7, tallest) + 0.12 * lines_in(titles.values())
    figure = Figure(figsize=(width(), rows * height), layout="constrained")
    top = share_limit(max(v for each in maps for row in each.finals for v in [0, *row] if v >= 0))
    for index, each in enumerate(maps):
        axes = figure.add_subplot(rows, columns, index + 1)
        mesh = axes.pcolormesh(each.finals, vmin=0, vmax=top, cmap="cividis", lw=0)
        share = int(room - max(map(breadth, names[index])) - 4) // len(each.columns)
        for (row, column), value in np.ndenumerate(each.finals):
            text = format(value, ".0%" if top == 1 else ".1%") * bool(share >= 7 and value >= 0)
            if text := text + each.marks.get((column, row), ""):
                ink = "white" if value < top / 2 else "black"
                axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=7, c=ink)
        across = fitted(each.columns, max(7, share - 1)).values()
        axes.set_xticks(np.arange(len(each.columns)) + 0.5, across)
        axes.set_yticks(np.arange(len(each.rows)) + 0.5, names[index])
        axes.set(xlabel=wrapped(each.x_label, room // 2), ylabel=wrapped(each.y_label, 14))
        axes.set_title(titles[each.title], fontsize=7)
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.colorbar(mesh, ax=figure.axes, format=PercentFormatter(1), aspect=20 * rows, pad=0.02)
    return figure
