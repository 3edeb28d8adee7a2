"""A measure against a number, for several cells: the data that most plots are, and its drawing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
)

from dtsweep.analysis.intervals import Floats
from dtsweep.report.figures import COLOURS, GREY, WIDTH, colours_for, wrapped

MOST_MARKERS = 40
MOST_IN_LEGEND = MOST_WITH_SEEDS = 12


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    seeds: Sequence[Sequence[float]]
    """For each `x`, the seeds' values. A NaN is in no mean, unless the mean `needs_all`."""
    style: Literal["line", "points", "level", "bars", "stairs"] = "line"
    """A level has one value, which holds for every `x` of the plot."""
    needs_all: bool = False
    medians: bool = False
    """Whether the line goes through the seeds' medians, and not their means."""

    @property
    def mean(self) -> Floats:
        kept = ([v for v in each if self.needs_all or not math.isnan(v)] for each in self.seeds)
        middle = median if self.medians else fmean
        return np.array([middle(values) if values else math.nan for values in kept])

    def spreads(self) -> Floats:
        """`[2, len(x)]`, for values that are shares."""
        return np.hstack([within_one_sd(np.reshape(values, (-1, 1))) for values in self.seeds])


def within_one_sd(shares: Floats) -> tuple[Floats, Floats]:
    """The ends for each column of `[seeds, columns]`, cut to 0 and 1."""
    mean, sd = shares.mean(axis=0), shares.std(axis=0, ddof=min(1, len(shares) - 1))
    return (mean - sd).clip(0, 1), (mean + sd).clip(0, 1)


@dataclass(frozen=True)
class Plot:
    x_label: str
    y_label: str
    series: Sequence[Series]
    shares: bool = False
    """Whether the values are from 0 to 1, and so are drawn as percents."""
    spreads: bool = False
    log_x: bool = False
    log_y: bool = False
    mark: float | None = None
    """An `x` at which something happened."""
    ticks: Sequence[str] = ()
    """The names of the `x` from 0, where they are choices."""
    title: str = ""
    ceiling: float | None = None
    """Values above it leave the plot."""
    whole: bool = False
    """Whether shares are shown up to 1, whatever their range. They always start at 0."""
    at: Mapping[float, str] = field(default_factory=dict)
    """The names of the `x`, where the series share a few. Their marks are then set side by side."""
    trained: Sequence[float] = ()
    """The `x` that were trained on."""


def draw_plots(plots: Sequence[Plot], colours: Mapping[str, str], title: str) -> Figure:
    """Draw plots side by side, over one legend. A label that has no colour yet gets one."""
    labels = list(dict.fromkeys(series.label for plot in plots for series in plot.series))
    palette = _palette(labels, colours)
    columns = min(len(plots), 2 if len(plots) == 4 else 3)
    rows = -(-len(plots) // columns)
    height = 0.6 + 2.8 * rows + 0.08 * min(len(labels), MOST_IN_LEGEND)
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    figure.suptitle(wrapped(title, 100), x=0.01, ha="left", fontweight="bold", fontsize="medium")
    for index, plot in enumerate(plots):
        axes = figure.add_subplot(rows, columns, index + 1)
        for series in _side_by_side(plot) if plot.at else plot.series:
            _draw_series(axes, plot, series, palette[series.label])
        _frame(axes, plot)

    heading = None
    if len(labels) > MOST_IN_LEGEND:  # Their colours run in order, so a few stand for all.
        heading = f"{MOST_IN_LEGEND} of the {len(labels)}, whose colours run in order"
        labels = [labels[i] for i in np.linspace(0, len(labels) - 1, MOST_IN_LEGEND).astype(int)]
    if labels != [""]:
        handles = [Line2D([], [], color=palette[label], lw=2) for label in labels]
        legend(figure, handles, labels, heading)
    return figure


def legend(
    figure: Figure, handles: Sequence[Artist], labels: Sequence[str], title: str | None = None
) -> None:
    longest = 48
    rows = -(-len(labels) // (100 // (min(longest, max(map(len, labels))) + 6)))
    columns = -(-len(labels) // rows)
    texts = [wrapped(label, longest) for label in labels]
    figure.legend(handles, texts, loc="outside lower center", ncols=columns, title=title)


def _side_by_side(plot: Plot) -> list[Series]:
    """Shift each series a little, so that those which agree do not hide each other."""
    ends, count = (min(*plot.at, *plot.trained), max(*plot.at, *plot.trained)), len(plot.series)
    shifts = (np.arange(count) - (count - 1) / 2) * min(0.008, 0.04 / count)
    ratio, width = ends[1] / ends[0], ends[1] - ends[0]
    return [
        replace(each, x=[x * ratio**by if plot.log_x else x + width * by for x in each.x])
        for each, by in zip(plot.series, shifts, strict=True)
    ]


def _palette(labels: Sequence[str], colours: Mapping[str, str]) -> dict[str, str]:
    given = {"": GREY, **colours}
    known = {label: given[label] for label in labels if label in given}
    free = [colour for colour in COLOURS if colour not in known.values()]
    new = [label for label in labels if label not in known]
    return known | (
        dict(zip(new, free, strict=False)) if len(new) <= len(free) else colours_for(new)
    )


def _draw_series(axes: Axes, plot: Plot, series: Series, colour: str) -> None:
    x, mean, sparse = series.x, series.mean, len(series.x) <= MOST_MARKERS
    if series.style == "level":
        axes.axhline(mean[0], color=colour, ls="--", lw=1.5)
        for value in series.seeds[0]:
            axes.axhline(value, color=colour, alpha=0.3, lw=0.6)
        return
    if series.style == "bars":
        axes.bar(x, mean, color=colour, width=0.6)
        return
    crowded = len(plot.series) > MOST_WITH_SEEDS
    if plot.spreads and max(map(len, series.seeds)) > 1:
        low, high = series.spreads()
        axes.vlines(x, low, high, color=colour, alpha=0.25, lw=3)
    if sparse and not crowded:
        each_x = np.repeat(x, [len(values) for values in series.seeds])
        axes.scatter(each_x, np.concatenate(series.seeds), color=colour, alpha=0.4, s=7, lw=0)
    elif len({len(values) for values in series.seeds}) == 1 and not crowded:
        axes.plot(x, series.seeds, color=colour, alpha=0.35, lw=0.6)
    if series.style == "points" or len(x) == 1:
        axes.plot(x, mean, "o", color=colour, ms=5.5, alpha=0.85, mew=0)
    else:
        steps = "steps-post" if series.style == "stairs" else "default"
        width, marker = (0.9, "") if crowded else (1.7, "o" * sparse)
        axes.plot(x, mean, color=colour, lw=width, marker=marker, ms=3.5, drawstyle=steps)


def _frame(axes: Axes, plot: Plot) -> None:
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    axes.set_title(plot.title, fontsize="medium")
    if plot.mark is not None:
        axes.axvline(plot.mark, color=GREY, ls=":", lw=1)
    if plot.ticks:
        slant = 30 * (sum(map(len, plot.ticks)) > 30)
        names = [wrapped(tick, 24) for tick in plot.ticks]
        axes.set_xticks(range(len(names)), names, rotation=slant, ha="right" if slant else "center")
        axes.set_xlim(-0.5, len(names) - 0.5)
    elif not plot.log_x and all(float(x).is_integer() for each in plot.series for x in each.x):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    for logarithmic, axis, name in ((plot.log_x, axes.xaxis, "x"), (plot.log_y, axes.yaxis, "y")):
        if logarithmic:
            axes.set(**{f"{name}scale": "log"})
            if name == "y" and plot.ceiling:
                axes.set_ylim(top=min(plot.ceiling, axes.get_ylim()[1]))
            low, high = axis.get_view_interval()
            plain = FuncFormatter(lambda value, _: f"{value:g}")  # The usual one writes maths.
            axis.set_major_formatter(plain)
            axis.set_minor_formatter(plain if high < 40 * low else NullFormatter())
            if 3 * low < high < 40 * low:
                axis.set_minor_locator(LogLocator(subs=(2, 5)))
    if plot.at:
        axes.set_xticks(list(plot.at), list(plot.at.values()))
        axes.set_xticks([], minor=True)
    for x in plot.trained:
        axes.axvline(x, color=GREY, ls=":", lw=1)
        above = axes.get_xaxis_transform()
        axes.text(x, 1.02, "trained", transform=above, ha="center", color=GREY, fontsize="small")
    if plot.shares:
        top = 1.03 if plot.whole else min(1.03, max(0.05, 1.05 * axes.get_ylim()[1]))
        axes.set_ylim(-0.03 * top, top)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
