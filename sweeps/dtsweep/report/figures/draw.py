"""Drawing plots for a paper."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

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

from dtsweep.report.figures.labels import breadth, fitted, lines_in, wrapped
from dtsweep.report.figures.line_styles import (
    COLOURS,
    DASHES,
    GREY,
    LineStyle,
    colours_for,
    dashes_of,
)
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.report.figures.style import CHARACTERS_AN_INCH, characters, width
from dtsweep.store.scores import Floats

MOST_MARKERS = 40
MOST_IN_LEGEND = MOST_WITH_SEEDS = 12
LINE = 0.125
"""The height of a line of text, in inches."""


def draw_plots(plots: Sequence[Plot], colours: Mapping[str, str], best: str = "") -> Figure:
    """Draw plots side by side, over one legend, which has the `best` label whatever it lacks."""
    palette = palette_of(plots, colours)
    columns = min(len(plots), 2 if len(plots) == 4 else 3, max(1, int(width() / 2.1)))
    rows = -(-len(plots) // columns)
    figure = Figure(figsize=(width(), 0.2 + 1.95 * rows), layout="constrained")
    for index, plot in enumerate(plots):
        axes = figure.add_subplot(rows, columns, index + 1)
        for series in _side_by_side(plot) if plot.at else plot.series:
            _draw_series(axes, plot, series, palette[series.label])
        _frame(axes, plot, characters(1 / columns))

    entries, heading = palette, None
    if len(palette) > MOST_IN_LEGEND:
        entries, heading = _key(palette, best)
    if list(entries) != [""]:
        handles = [Line2D([], [], color=ink, lw=1.4, ls=dashes_of(ink)) for ink in entries.values()]
        legend(figure, handles, list(entries), heading)
    return figure


def _key(palette: Mapping[str, str], best: str) -> tuple[dict[str, str], str | None]:
    """For many lines: the best, and what the colours and the dashes stand for."""
    inks = {
        n: ink if isinstance(ink, LineStyle) else LineStyle(ink, 0, (n, ""))
        for n, ink in palette.items()
    }
    hues: dict[str, str] = {ink.keys[0]: LineStyle(ink) for ink in inks.values()}
    dashes = {ink.keys[1]: LineStyle("black", ink.dash) for ink in inks.values() if ink.keys[1]}
    count, names = min(len(hues), MOST_IN_LEGEND), list(hues)
    some = {names[at]: hues[names[at]] for at in np.linspace(0, len(hues) - 1, count).astype(int)}
    heading = (
        f"{count} of the {len(hues)} colours, which run in order" if count < len(hues) else None
    )
    return ({f"Best: {best}": palette[best]} if best in palette else {}) | some | dashes, heading


def legend(
    figure: Figure, handles: Sequence[Artist], labels: Sequence[str], title: str | None = None
) -> None:
    """Put it under the plots, and make the figure taller by its height."""
    texts = list(fitted(labels, min(42, characters() - 12)).values())
    longest = math.ceil(max(map(breadth, texts)))
    rows = -(-len(texts) // max(1, characters() // (longest + 9)))
    columns = -(-len(texts) // rows)
    figure.legend(handles, texts, loc="outside lower center", ncols=columns, title=title)
    figure.set_figheight(figure.get_figheight() + LINE * (rows * lines_in(texts) + bool(title)))


def _side_by_side(plot: Plot) -> list[Series]:
    """Shift each series a little, so that those which agree do not hide each other."""
    ends, count = (min(*plot.at, *plot.trained), max(*plot.at, *plot.trained)), len(plot.series)
    shifts = (np.arange(count) - (count - 1) / 2) * min(0.008, 0.04 / count)
    ratio, span = ends[1] / ends[0], ends[1] - ends[0]
    return [
        replace(each, x=[x * ratio**by if plot.log_x else x + span * by for x in each.x])
        for each, by in zip(plot.series, shifts, strict=True)
    ]


def palette_of(plots: Sequence[Plot], colours: Mapping[str, str]) -> dict[str, str]:
    """The colour of each label: its own, or its arm's, or else one that no arm has."""
    arms = {series.label: series.arm for plot in plots for series in plot.series}
    labels, given = list(arms), {"": GREY, **colours}
    known = {label: given[label] for label in labels if label in given}
    for arm in {arm for arm in arms.values() if arm and arm in colours}:
        own = [label for label in labels if arms[label] == arm]
        if len(own) <= len(DASHES):
            known |= {
                label: LineStyle(colours[arm], at, (label, "")) for at, label in enumerate(own)
            }
    free = sorted(set(COLOURS) - set(known.values()), key=COLOURS.index)
    free.sort(key=lambda colour: colour in colours.values())
    new = [label for label in labels if label not in known]
    known |= dict(zip(new, free, strict=False)) if len(new) <= len(free) else colours_for(new)
    return {label: known[label] for label in labels}


def _draw_series(axes: Axes, plot: Plot, series: Series, colour: str) -> None:
    x, mean, sparse = series.x, series.mean, len(series.x) <= MOST_MARKERS
    if series.style == "level":
        axes.axhline(mean[0], color=colour, ls="--", lw=1.5)
        for value in series.seeds[0]:
            axes.axhline(value, color=colour, alpha=0.3, lw=0.6)
        return
    if plot.scales:
        axes.plot(x, mean, color=colour, lw=2.4 if series.strong else 0.8, marker="o", ms=2)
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
        axes.plot(x, series.by_seed.T, color=colour, alpha=0.35, lw=0.6)
    if series.style == "points" or len(x) == 1:
        axes.plot(x, mean, "o", color=colour, ms=4.5, alpha=0.85, mew=0)
    else:
        steps = "steps-post" if series.style == "stairs" else "default"
        weight, marker = (0.9, "") if crowded else (1.4, "o" * sparse)
        draw_mean(
            axes,
            x,
            mean,
            series.whole,
            color=colour,
            lw=weight,
            marker=marker,
            ms=3,
            drawstyle=steps,
            ls=dashes_of(colour),
        )
    mark(axes, x, mean, colour, series.cut, series.lost)
    for text, *point in zip(series.texts, x, mean, strict=False):
        axes.annotate(
            text, (point[0], point[1]), (0, 4), textcoords="offset points", ha="center", size=7
        )


def draw_mean(axes: Axes, x: Any, mean: Floats, whole: int, **style: Any) -> None:
    """It is dotted after the `whole` places at which every seed was measured."""
    axes.plot(x[:whole], mean[:whole], **style)
    if whole < len(x):
        style |= {"ls": (0, (0.1, 2)), "marker": "", "dash_capstyle": "round"}
        axes.plot(x[whole - 1 :], mean[whole - 1 :], **style)


def mark(
    axes: Axes, x: Any, y: Floats, colour: str, cut: Sequence[int], lost: Sequence[int]
) -> None:
    for shape, places in ((">", list(cut)), ("x", list(lost))):
        if places:
            point = np.asarray(x)[places], y[places]
            axes.plot(*point, shape, color=colour, ms=7, mfc="none", mew=1, clip_on=False)


def _frame(axes: Axes, plot: Plot, room: int) -> None:
    """`room` is its width in characters."""
    axes.set(xlabel=wrapped(plot.x_label, room - 8), ylabel=wrapped(plot.y_label, 28))
    axes.set_title(wrapped(plot.title, room - 6))
    if plot.mark is not None:
        axes.axvline(plot.mark, color=GREY, ls=":", lw=1)
    if plot.ticks:
        share = (room - 8) // len(plot.ticks)
        upright = share < 8 and max(map(len, plot.ticks)) >= share
        names = list(fitted(plot.ticks, 24 if upright else share - 1).values())
        axes.set_xticks(range(len(names)), names, rotation=90 * upright)
        figure, longest = axes.get_figure(root=True), max(map(breadth, names))
        below = longest / CHARACTERS_AN_INCH if upright else LINE * (lines_in(names) - 1)
        figure.set_figheight(figure.get_figheight() + below)  # type: ignore[union-attr]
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
            axis.set_minor_formatter(plain if high < 150 * low else NullFormatter())
            if 3 * low < high < 150 * low:
                axis.set_minor_locator(LogLocator(subs=(2, 5)))
    if plot.at:
        axes.set_xticks(list(plot.at), list(plot.at.values()))
        axes.set_xticks([], minor=True)
    for x in plot.trained:
        axes.axvline(x, color=GREY, ls=":", lw=1)
    for x in plot.trained[-1:]:
        above = axes.get_xaxis_transform()
        axes.text(x, 1.02, "trained", transform=above, ha="center", color=GREY, fontsize=7)
    for at, marks in enumerate(plot.scales):
        axes.axvline(at, color=GREY, lw=0.6)
        axes.set_yticks([])
        axes.spines[["left", "bottom"]].set_visible(False)
        for height, text in marks.items():
            behind = {"color": "white", "alpha": 0.75, "pad": 0.5, "lw": 0}
            axes.text(at + 0.04, height, text, va="center", fontsize=7, bbox=behind)
    if plot.shares:
        axes.set_ylim(-0.03 * plot.top, 1.03 * plot.top)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
