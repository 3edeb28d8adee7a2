"""Accuracy against test iteration: the data of the figure, then its drawing."""

import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
import seaborn
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dtsweep.intervals import Floats, interval
from dtsweep.tables import Group

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#D55E00", "#E69F00", "#009E73", "#0072B2", "#CC79A7", "#56B4E9", "#000000", "#8C6D31")
TRAINING_SHADE = "#e4e7ec"
LONGEST_LABEL = 48


@dataclass(frozen=True, kw_only=True)
class Line:
    """A cell's curve, with one value for each iteration from 1."""

    label: str
    seeds: Floats
    mean: Floats
    low: Floats
    high: Floats
    trained_to: int
    level: bool
    """Whether the net stopped at its depth, so that its last answer is drawn throughout."""


def curve_data(label: str, group: Group) -> Line:
    seeds, iterations = group.curves, group.evaluation.iterations
    level = group.cell.settings.depth(iterations) < iterations
    if level:
        seeds = np.repeat(seeds[:, -1:], iterations, axis=1)
    low, high = interval(seeds)
    trained_to = group.cell.settings.max_iters
    mean = seeds.mean(axis=0)
    return Line(
        label=label, seeds=seeds, mean=mean, low=low, high=high, trained_to=trained_to, level=level
    )


def draw_curves(lines: Sequence[Line], colours: Mapping[str, str], title: str) -> str:
    """All the means on one plot, and under it each cell with its seeds and its interval. As SVG."""
    style = seaborn.axes_style("ticks") | seaborn.plotting_context("paper", font_scale=1.15)
    fixed = {"svg.fonttype": "none", "svg.hashsalt": title, "text.parse_math": False}
    with matplotlib.rc_context(style | fixed):
        columns = min(4, len(lines))
        rows = -(-len(lines) // columns) if len(lines) > 1 else 0
        figure = Figure(figsize=(9, 3.7 + 1.9 * rows), layout="constrained")
        grid = figure.add_gridspec(1 + rows, columns, height_ratios=[2.2] + [1] * rows)

        overview = figure.add_subplot(grid[0, :])
        for line in lines:
            _draw_line(overview, line, colours[line.label], detail=not rows)
        _frame(overview, lines)
        overview.set(xlabel="Test iterations", ylabel="Accuracy")
        overview.set_title(title, loc="left", fontweight="bold")
        _legend(figure, lines, colours)

        for index, line in enumerate(lines if rows else ()):
            axes = figure.add_subplot(grid[1 + index // columns, index % columns])
            _draw_line(axes, line, colours[line.label], detail=True)
            _frame(axes, [line])
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
            axes.tick_params(labelleft=index % columns == 0, labelsize="small")
            axes.set_title(_wrapped(line.label, 104 // columns), loc="left", fontsize="small")

        svg = io.StringIO()
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    # Matplotlib numbers its groups from 1 in every figure, and one page holds several.
    return re.sub(r'<g id="[^"]*"', "<g", svg.getvalue()[svg.getvalue().index("<svg") :])


def _draw_line(axes: Axes, line: Line, colour: str, *, detail: bool) -> None:
    x = np.arange(1, len(line.mean) + 1)
    if detail and len(line.seeds) > 1:
        axes.fill_between(x, line.low, line.high, color=colour, alpha=0.13, linewidth=0)
        axes.plot(x, line.seeds.T, color=colour, alpha=0.55, linewidth=0.7)
    seaborn.lineplot(
        x=x,
        y=line.mean,
        ax=axes,
        color=colour,
        linewidth=1.8,
        linestyle="--" if line.level else "-",
        marker="o" if len(x) == 1 else None,
        estimator=None,
    )


def _frame(axes: Axes, lines: Sequence[Line]) -> None:
    # Where cells trained to different counts, the shade deepens towards the range that all share.
    ranges = {line.trained_to for line in lines}
    for trained_to in ranges:
        axes.axvspan(0, trained_to, color=TRAINING_SHADE, alpha=1 / len(ranges), lw=0, zorder=0)
    axes.set(xlim=(0, max(len(line.mean) for line in lines)), ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    seaborn.despine(ax=axes)


def _legend(figure: Figure, lines: Sequence[Line], colours: Mapping[str, str]) -> None:
    handles = [
        *(Line2D([], [], color=colours[x.label], lw=2, ls="--" if x.level else "-") for x in lines),
        Patch(color=TRAINING_SHADE),
    ]
    labels = [*(_wrapped(line.label, LONGEST_LABEL) for line in lines), "Training range"]
    columns = max(1, 100 // (min(LONGEST_LABEL, max(map(len, labels))) + 6))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)


def _wrapped(label: str, width: int) -> str:
    return textwrap.fill(label, width, max_lines=3, placeholder="...")
