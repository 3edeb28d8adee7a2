"""Accuracy against test iteration: the data of the figure, then its drawing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dtsweep.intervals import Floats, interval
from dtsweep.report.figures import WIDTH, wrapped
from dtsweep.report.plots import legend
from dtsweep.tables import Group

TRAINING_SHADE = "#e4e7ec"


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

    @property
    def dashes(self) -> str:
        return "--" if self.level else "-"


def curve_data(group: Group) -> Line:
    seeds, iterations = group.curves, group.evaluation.iterations
    level = group.cell.settings.depth(iterations) < iterations
    if level:
        seeds = np.repeat(seeds[:, -1:], iterations, axis=1)
    low, high = interval(seeds)
    label, settings = group.label, group.cell.settings
    trained_to = settings.depth(settings.max_iters)
    mean = seeds.mean(axis=0)
    return Line(
        label=label, seeds=seeds, mean=mean, low=low, high=high, trained_to=trained_to, level=level
    )


def draw_curves(lines: Sequence[Line], colours: Mapping[str, str], title: str) -> Figure:
    """All the means on one plot, and under it each cell with its seeds and its interval."""
    columns = min(4, len(lines))
    rows = -(-len(lines) // columns) if len(lines) > 1 else 0
    figure = Figure(figsize=(WIDTH, 3.7 + 1.9 * rows))
    grid = figure.add_gridspec(1 + rows, columns, height_ratios=[2.2] + [1] * rows)

    overview = figure.add_subplot(grid[0, :])
    for line in lines:
        _draw_line(overview, line, colours[line.label], detail=not rows)
    _frame(overview, lines)
    overview.set(xlabel="Test iterations", ylabel="Accuracy")
    overview.set_title(wrapped(title, 100), fontweight="bold")
    handles = [Line2D([], [], color=colours[x.label], lw=2, ls=x.dashes) for x in lines]
    labels = [line.label for line in lines]
    legend(figure, [*handles, Patch(color=TRAINING_SHADE)], [*labels, "Training range"])

    for index, line in enumerate(lines if rows else ()):
        axes = figure.add_subplot(grid[1 + index // columns, index % columns])
        _draw_line(axes, line, colours[line.label], detail=True)
        _frame(axes, [line])
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        axes.tick_params(labelleft=index % columns == 0, labelsize="small")
        axes.set_title(wrapped(line.label, 104 // columns), fontsize="small")
    return figure


def _draw_line(axes: Axes, line: Line, colour: str, *, detail: bool) -> None:
    x = np.arange(1, len(line.mean) + 1)
    if detail and len(line.seeds) > 1:
        axes.fill_between(x, line.low, line.high, color=colour, alpha=0.13, linewidth=0)
        axes.plot(x, line.seeds.T, color=colour, alpha=0.55, linewidth=0.7)
    axes.plot(x, line.mean, color=colour, lw=1.8, ls=line.dashes, marker="o" * (len(x) == 1))


def _frame(axes: Axes, lines: Sequence[Line]) -> None:
    # Where cells trained to different counts, the shade deepens towards the range that all share.
    ranges = {line.trained_to for line in lines}
    for trained_to in ranges:
        axes.axvspan(0, trained_to, color=TRAINING_SHADE, alpha=1 / len(ranges), lw=0, zorder=0)
    axes.set(xlim=(0, max(len(line.mean) for line in lines)), ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
