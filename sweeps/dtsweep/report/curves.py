"""Accuracy against test iteration: the data of the figures, then their drawing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dtsweep.analysis.groups import SUCCESS, Group
from dtsweep.analysis.intervals import Floats
from dtsweep.report.figures import GREY, WIDTH, wrapped
from dtsweep.report.plots import Plot, Series, legend, within_one_sd

TRAINING_SHADE = "#e4e7ec"
MOST_POINTS = 250
"""Of a seed's line, and of the band. A mean has them all."""


@dataclass(frozen=True, kw_only=True)
class Line:
    """A cell's curve."""

    label: str
    x: Floats
    seeds: Floats
    trained_to: int
    level: bool
    """Whether the net stopped at its depth, so that its last answer is drawn throughout."""

    @property
    def mean(self) -> Floats:
        mean: Floats = self.seeds.mean(axis=0)
        return mean

    @property
    def dashes(self) -> str:
        return "--" if self.level else "-"

    def thinned(self) -> tuple[Floats, Floats]:
        kept = np.linspace(0, len(self.x) - 1, min(MOST_POINTS, len(self.x))).round().astype(int)
        return self.x[kept], self.seeds[:, kept]

    def band(self) -> tuple[Floats, Floats, Floats]:
        """One standard deviation on each side of the mean."""
        x, seeds = self.thinned()
        return x, *within_one_sd(seeds)


def curve_data(group: Group) -> Line:
    settings, last = group.cell.settings, group.evaluation.iterations
    x, seeds, level = (
        np.array(group.iterations),
        group.scored_curves,
        group.method.depth(last) < last,
    )
    if level:
        x, seeds = np.array([1, last]), seeds[:, [-1, -1]]
    trained_to = group.method.depth(settings.max_iters)
    return Line(label=group.label, x=x, seeds=seeds, trained_to=trained_to, level=level)


def with_and_without_filter(groups: Sequence[Group]) -> list[Plot]:
    def plot(title: str, chosen: Sequence[Group]) -> Plot:
        series = [_as_series(curve_data(each)) for each in chosen if each.measured]
        return Plot("Test iterations", "Accuracy", series, shares=True, title=title, whole=True)

    fitted = [group.fitted for group in groups]
    return [plot("All runs", groups), plot(f"Runs with {SUCCESS:.0%} training accuracy", fitted)]


def _as_series(line: Line) -> Series:
    x, seeds = line.thinned()
    return Series(line.label, list(x), seeds.T.tolist(), "level" if line.level else "line")


def draw_curves(lines: Sequence[Line], colours: Mapping[str, str], title: str) -> Figure:
    """All the means on one plot, and under it each cell with its seeds and their spread."""
    columns = len(lines) if len(lines) <= 5 else -(-len(lines) // 2)
    rows = -(-len(lines) // columns) if len(lines) > 1 else 0
    figure = Figure(figsize=(WIDTH, 3.7 + 1.9 * rows), layout="constrained")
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
        _draw_small(axes, line, colours[line.label], columns, index % columns == 0)
    return figure


def draw_multiples(
    lines: Sequence[tuple[Line, Line | None]], colours: Mapping[str, str], title: str
) -> Figure:
    """A small plot for each cell, with the mean of its baseline if it has one."""
    columns = 4
    rows = -(-len(lines) // columns)
    height = 0.9 + 1.65 * rows
    figure = Figure(figsize=(WIDTH, height))  # Laying out so many by constraints takes seconds.
    edges = {"left": 0.07, "right": 0.98, "top": 1 - 0.75 / height, "bottom": 0.55 / height}
    grid = figure.add_gridspec(rows, columns, wspace=0.12, hspace=0.65, **edges)
    figure.text(0.01, 1 - 0.2 / height, wrapped(title, 100), fontweight="bold")
    figure.supxlabel("Test iterations", fontsize="medium", y=0.08 / height)
    for index, (line, baseline) in enumerate(lines):
        axes = figure.add_subplot(grid[divmod(index, columns)])
        if baseline:
            x, seeds = baseline.thinned()
            axes.plot(x, seeds.mean(axis=0), color=GREY, lw=1, ls=":")
        _draw_small(axes, line, colours[line.label], columns, index % columns == 0)
    return figure


def _draw_small(axes: Axes, line: Line, colour: str, columns: int, leftmost: bool) -> None:
    _draw_line(axes, line, colour, detail=True)
    _frame(axes, [line])
    axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
    axes.set_yticks([0, 0.5, 1])
    axes.tick_params(labelleft=leftmost, labelsize="small")
    axes.set_title(wrapped(line.label, 116 // columns), fontsize="small")


def _draw_line(axes: Axes, line: Line, colour: str, *, detail: bool) -> None:
    if detail and len(line.seeds) > 1:
        axes.fill_between(*line.band(), color=colour, alpha=0.13, linewidth=0)
        x, seeds = line.thinned()
        axes.plot(x, seeds.T, color=colour, alpha=0.55, linewidth=0.7)
    axes.plot(
        line.x, line.mean, color=colour, lw=1.8, ls=line.dashes, marker="o" * (len(line.x) == 1)
    )


def _frame(axes: Axes, lines: Sequence[Line]) -> None:
    # Where cells trained to different counts, the shade deepens towards the range that all share.
    ranges = {line.trained_to for line in lines}
    for trained_to in ranges:
        axes.axvspan(0, trained_to, color=TRAINING_SHADE, alpha=1 / len(ranges), lw=0, zorder=0)
    axes.set(xlim=(0, max(line.x[-1] for line in lines)), ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
