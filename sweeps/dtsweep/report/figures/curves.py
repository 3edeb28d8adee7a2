"""Accuracy against test iteration: the data of the figures, then their drawing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
)

from dtsweep.analysis.groups import SUCCESS, Group
from dtsweep.report.figures.draw import LINE, draw_mean, legend, mark
from dtsweep.report.figures.labels import fitted, lines_in
from dtsweep.report.figures.line_styles import GREY, dashes_of
from dtsweep.report.figures.plots import Plot, Series, marks_among, share_limit, within_one_sd
from dtsweep.report.figures.style import characters, width
from dtsweep.store.scores import Floats

TRAINING_SHADE = "#e4e7ec"
MOST_POINTS = 80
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
    lengths: Sequence[int] = ()
    """For each seed, at how many `x` it was measured. After those, its last value is held."""
    cut_short: bool = False
    diverged: bool = False

    @property
    def mean(self) -> Floats:
        mean: Floats = self.seeds.mean(axis=0)
        return mean

    def thinned(self) -> tuple[Floats, Floats]:
        kept = np.linspace(0, len(self.x) - 1, min(MOST_POINTS, len(self.x))).round().astype(int)
        return self.x[kept], self.seeds[:, kept]

    def band(self) -> tuple[Floats, Floats, Floats]:
        """One standard deviation on each side of the mean."""
        x, seeds = self.thinned()
        return x, *within_one_sd(seeds)


def curve_data(group: Group, last: int | None = None) -> Line:
    """`last` is how far the plot goes."""
    trained_to, until = _trained_to(group), _until(group, last)
    x, seeds = np.array(group.iterations), group.scored_curves
    return Line(
        label=group.label,
        x=np.array([1, until]) if until else x,
        seeds=seeds[:, [-1, -1]] if until else seeds,
        trained_to=trained_to,
        level=bool(until),
        lengths=() if until else _lengths(group),
        cut_short=bool(group.cut_short),
        diverged=bool(group.count("diverged")),
    )


def curve_plot(groups: Sequence[Group], log_x: bool) -> Plot:
    """Every value of every seed, to explore and to download."""
    series, last = [], max(group.length for group in groups)
    for group in groups:
        lost = [f"{trial.seed} (diverged)" for trial in group.trials if trial.state == "diverged"]
        series.append(
            Series(
                group.label,
                group.iterations,
                group.scored_curves.T.tolist(),
                names=[*map(str, group.finals), *lost],
                until=_until(group, last),
                lengths=_lengths(group),
                **marks_among([group], [len(group.iterations) - 1]),
            )
        )
    ranges = sorted({_trained_to(group) for group in groups})
    return Plot(
        "Test iterations", "Accuracy", series, True, log_x=log_x, whole=True, shaded_to=ranges
    )


def _trained_to(group: Group) -> int:
    net = group.cell.net
    return net.depth(net.trained_to or group.cell.settings.max_iters)


def _until(group: Group, last: int | None) -> int | None:
    """How far the last answer of a net that cannot iterate further is drawn."""
    last = max(last or 0, group.evaluation.iterations)
    return last if group.cell.net.depth(last) == group.length < last else None


def _lengths(group: Group) -> list[int]:
    return [len(measured.accuracy) for measured in group.measured]


def with_and_without_filter(groups: Sequence[Group]) -> list[Plot]:
    def plot(title: str, chosen: Sequence[Group]) -> Plot:
        series = [_as_series(curve_data(each)) for each in chosen if each.measured]
        return Plot("Test iterations", "Accuracy", series, shares=True, title=title, whole=True)

    kept = [group.fitted for group in groups]
    return [plot("All runs", groups), plot(f"Runs with {SUCCESS:.0%} training accuracy", kept)]


def _as_series(line: Line) -> Series:
    x, seeds = line.thinned()
    style: Any = "level" if line.level else "line"
    lengths = [int((x <= line.x[length - 1]).sum()) for length in line.lengths]
    cut = [len(x) - 1] * line.cut_short
    return Series(line.label, list(x), seeds.T.tolist(), style, lengths=lengths, cut=cut)


@dataclass(frozen=True)
class Canvas:
    """What all the plots of one evaluation share."""

    colours: Mapping[str, str]
    top: float
    log_x: bool
    last: float

    @classmethod
    def of(cls, lines: Sequence[Line], colours: Mapping[str, str], log_x: bool) -> "Canvas":
        top, last = max(line.seeds.max() for line in lines), max(line.x[-1] for line in lines)
        return cls(colours, share_limit(top), log_x, last)


def draw_curves(lines: Sequence[Line], canvas: Canvas) -> Figure:
    """All the means on one plot, and under it each cell with its seeds and their spread."""
    rows = -(-len(lines) // int(width() / 1.25)) if len(lines) > 1 else 0
    columns = -(-len(lines) // rows) if rows else 1
    titles = fitted((line.label for line in lines), characters(1 / columns) - 4)
    height = 2.2 + (1 + LINE * lines_in(titles.values())) * rows
    figure = Figure(figsize=(width(), height), layout="constrained")
    grid = figure.add_gridspec(1 + rows, columns, height_ratios=[2.4] + [1] * rows)

    overview = figure.add_subplot(grid[0, :])
    for line in lines:
        _draw_line(overview, line, canvas, detail=not rows)
    _frame(overview, lines, canvas)
    overview.set(xlabel="Test iterations", ylabel="Accuracy")
    inks = ((each, canvas.colours[each.label]) for each in lines)
    handles = [Line2D([], [], color=ink, lw=1.4, ls=_dashes(each, ink)) for each, ink in inks]
    legend(figure, [*handles, Patch(color=TRAINING_SHADE)], [*titles, "Training range"])

    for index, line in enumerate(lines if rows else ()):
        axes = figure.add_subplot(grid[1 + index // columns, index % columns])
        _draw_small(axes, line, canvas, titles[line.label], index % columns == 0)
    return figure


def draw_multiples(lines: Sequence[tuple[Line, Line | None]], canvas: Canvas) -> Figure:
    """A small plot for each cell, with the mean of its baseline if it has one."""
    columns, plot_height = max(2, int(width() / 1.6)), 0.75
    titles = fitted((line.label for line, _ in lines), characters(1 / columns) - 3)
    rows, above = -(-len(lines) // columns), 0.08 + LINE * lines_in(titles.values())
    height = 0.2 + (plot_height + above + 0.25) * rows
    figure = Figure(figsize=(width(), height))  # Laying out so many by constraints takes seconds.
    sides = {"left": 0.58 / width(), "right": 1 - 0.15 / width(), "wspace": 0.18}
    ends = {"top": 1 - above / height, "bottom": 0.42 / height}
    grid = figure.add_gridspec(rows, columns, hspace=(above + 0.25) / plot_height, **sides, **ends)
    figure.supxlabel("Test iterations", fontsize="medium", y=0.05 / height)
    figure.supylabel("Accuracy", fontsize="medium", x=0.03 / width())
    for index, (line, baseline) in enumerate(lines):
        axes = figure.add_subplot(grid[divmod(index, columns)])
        if baseline:
            x, seeds = baseline.thinned()
            axes.plot(x, seeds.mean(axis=0), color=GREY, lw=1, ls=":")
        _draw_small(axes, line, canvas, titles[line.label], index % columns == 0)
    return figure


def _draw_small(axes: Axes, line: Line, canvas: Canvas, title: str, leftmost: bool) -> None:
    _draw_line(axes, line, canvas, detail=True)
    _frame(axes, [line], canvas)
    if not canvas.log_x:
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.tick_params(labelleft=leftmost)
    axes.set_title(title, fontsize=7, pad=3)


def _draw_line(axes: Axes, line: Line, canvas: Canvas, *, detail: bool) -> None:
    colour = canvas.colours[line.label]
    if detail and len(line.seeds) > 1:
        axes.fill_between(*line.band(), color=colour, alpha=0.13, linewidth=0)
        series = _as_series(line)
        axes.plot(series.x, series.by_seed.T, color=colour, alpha=0.55, linewidth=0.5)
    whole, marker = min(line.lengths, default=len(line.x)), "o" * (len(line.x) == 1)
    draw_mean(
        axes,
        line.x,
        line.mean,
        whole,
        color=colour,
        lw=1.4,
        ls=_dashes(line, colour),
        marker=marker,
    )
    mark(axes, line.x, line.mean, colour, [-1] * line.cut_short, [-1] * line.diverged)


def _dashes(line: Line, colour: str) -> Any:
    return "--" if line.level else dashes_of(colour)


def _frame(axes: Axes, lines: Sequence[Line], canvas: Canvas) -> None:
    # Where cells trained to different counts, the shade deepens towards the range that all share.
    ranges, first = {line.trained_to for line in lines}, 0.9 if canvas.log_x else 0
    for trained_to in ranges:
        axes.axvspan(first, trained_to, color=TRAINING_SHADE, alpha=1 / len(ranges), lw=0, zorder=0)
    last = canvas.last
    if canvas.log_x:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if last < 100 else (1,)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.set(xlim=(first, last), ylim=(-0.03 * canvas.top, 1.03 * canvas.top))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
