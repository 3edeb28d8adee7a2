"""Drawing a chart for a paper, with matplotlib. `web/traces.js` does the same for the page."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from dtsweep.report.figures.chart import MARKS, Chart, thinned
from dtsweep.report.figures.labels import breadth, fitted, lines_in, wrapped
from dtsweep.report.figures.line_styles import GREY, MOST_LABELS, LineStyle
from dtsweep.report.figures.plots import Plot
from dtsweep.report.figures.side_by_side import side_by_side
from dtsweep.report.figures.style import CHARACTERS_AN_INCH, LINE_INCHES, characters, width

TRAINING_SHADE = "#e4e7ec"
ROUND_STEPS = [1, 2, 5, 10]
UPRIGHT_ROOM = 24
"""How many characters a line of a tick's label may have when it stands upright."""
SHAPES = ("band", "bars", "cut short", "diverged")

Styles = Mapping[str, LineStyle]


def draw_chart(chart: Chart, best: str | None) -> Figure:
    """Draw the plots side by side over one legend, which always names the `best` label."""
    count = len(chart.plots)
    columns = min(count, 2 if count == 4 else 3, max(1, int(width() / 2.1)))
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(width(), 0.2 + 1.95 * rows), layout="constrained")
    table = chart.table
    if len(chart.styles) > MOST_LABELS:
        table = _without_detail(table).replace({"mark": {"line": "thin", "curve": "thin"}})
    for index, plot in enumerate(chart.plots):
        axes = figure.add_subplot(rows, columns, index + 1)
        _draw_plot(axes, table[table.subplot == index], plot, chart.styles, characters(1 / columns))
    if len(chart.styles) > MOST_LABELS:
        _add_short_legend(figure, chart.styles, best)
    elif list(chart.styles) != [""]:
        _add_legend(figure, _handles(chart.styles))
    return figure


def draw_into(chart: Chart, all_axes: Sequence[Axes]) -> Figure:
    """Draw each plot into one of the caller's axes, with a legend in the first."""
    table = _without_detail(chart.table) if len(chart.styles) > 1 else chart.table
    figure = all_axes[0].get_figure(root=True)
    assert figure is not None
    size = figure.get_size_inches().copy()
    for index, (axes, plot) in enumerate(zip(all_axes, chart.plots, strict=True)):
        room = int(CHARACTERS_AN_INCH * axes.bbox.width / figure.dpi) + 8
        _draw_plot(axes, table[table.subplot == index], plot, chart.styles, room)
    if list(chart.styles) != [""]:
        handles = _handles(chart.styles)
        all_axes[0].legend(handles.values(), fitted(handles, 42).values())
    figure.set_size_inches(*size)
    return figure


def draw_curves(chart: Chart, labels: Sequence[str]) -> Figure:
    """Draw all the means in one plot, and under it a small plot of each label with its seeds."""
    rows = math.ceil(len(labels) / int(width() / 1.25)) if len(labels) > 1 else 0
    columns = math.ceil(len(labels) / rows) if rows else 1
    titles = fitted(labels, characters(1 / columns) - 4)
    height = 2.2 + rows * (1 + LINE_INCHES * lines_in(titles.values()))
    figure = Figure(figsize=(width(), height), layout="constrained")
    grid = figure.add_gridspec(1 + rows, columns, height_ratios=[2.4] + [1] * rows)
    table = _without_detail(chart.table) if rows else chart.table
    _draw_plot(figure.add_subplot(grid[0, :]), table, chart.plots[0], chart.styles, characters())
    _add_legend(figure, _handles(chart.styles) | {"Training range": Patch(color=TRAINING_SHADE)})
    if rows:
        _draw_small_plots(figure, grid, chart, titles, {})
    return figure


def draw_many_curves(chart: Chart, labels: Sequence[str], baselines: Mapping[str, str]) -> Figure:
    """Draw a small plot of each label, with its seeds and the mean of its baseline."""
    columns, plot_height = max(2, int(width() / 1.6)), 0.75
    titles = fitted(labels, characters(1 / columns) - 3)
    rows, above = math.ceil(len(labels) / columns), 0.08 + LINE_INCHES * lines_in(titles.values())
    height = 0.2 + (plot_height + above + 0.25) * rows
    figure = Figure(figsize=(width(), height))  # A constrained layout of so many takes seconds.
    figure.subplots_adjust(0.58 / width(), 0.42 / height, 1 - 0.15 / width(), 1 - above / height)
    figure.supxlabel(chart.plots[0].x_label, fontsize="medium", y=0.05 / height)
    figure.supylabel(chart.plots[0].y_label, fontsize="medium", x=0.03 / width())
    grid = figure.add_gridspec(rows, columns, wspace=0.18, hspace=(above + 0.25) / plot_height)
    _draw_small_plots(figure, grid, chart, titles, baselines)
    return figure


def _draw_small_plots(
    figure: Figure, grid: Any, chart: Chart, titles: Mapping[str, str], baselines: Mapping[str, str]
) -> None:
    """Fill the last rows of the grid with a plot for each title's label."""
    (plot,), by_label = chart.plots, chart.table.groupby("label")
    first = grid.ncols * (grid.nrows - math.ceil(len(titles) / grid.ncols))
    for index, (label, title) in enumerate(titles.items()):
        axes = figure.add_subplot(grid[first + index])
        if baselines.get(label) in chart.styles:
            baseline = by_label.get_group(baselines[label])
            means = baseline[baseline.mark.isin(["curve", "points", "held", "level"])]
            means = means.iloc[thinned(len(means))]
            axes.plot(means.x, means.y, color=GREY, lw=1, ls=":")
        trained = {label: plot.trained_iterations[label]}
        small = replace(plot, x_label="", y_label="", trained_iterations=trained)
        _draw_plot(axes, by_label.get_group(label), small, chart.styles, characters())
        axes.locator_params("y" if plot.log_x else "both", nbins=3)
        axes.tick_params(labelleft=index % grid.ncols == 0)
        axes.set_title(title, fontsize=7, pad=3)


def _without_detail(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.mark.isin([name for name, mark in MARKS.items() if not mark.is_detail])]


def _draw_plot(axes: Axes, table: pd.DataFrame, plot: Plot, styles: Styles, room: int) -> None:
    """`room` is the plot's width in characters."""
    if plot.sizes:
        table = _dodged(table, plot)
    if not plot.scales:
        table = side_by_side(table, plot.log_y, plot.y_max if plot.percent else None)
    by_mark = dict(list(table.groupby("mark")))
    for name in filter(by_mark.__contains__, MARKS):
        draw = _draw_shapes if name in SHAPES else _draw_lines
        draw(axes, by_mark[name], name, styles)
    if not plot.scales:
        for x, y, text in zip(table.x, table.y, table.text, strict=True):
            if text:
                axes.annotate(text, (x, y), (0, 4), textcoords="offset points", ha="center", size=7)
    _draw_guides(axes, plot)
    _set_x_axis(axes, plot, bool((table.x % 1 == 0).all()), room)
    _set_y_axis(axes, plot, table.y)
    axes.set_title(wrapped(plot.title, room - 6))


def _draw_lines(axes: Axes, table: pd.DataFrame, name: str, styles: Styles) -> None:
    """Draw the rows of one mark as lines, as dots, or as both."""
    mark = MARKS[name]
    options: dict[str, Any] = {"alpha": mark.opacity, "marker": mark.marker, "ms": mark.size}
    options |= {"lw": mark.width, "mew": 0}
    options["drawstyle"] = "steps-post" if name == "stairs" else "default"
    points, labels = table[["x", "y"]].to_numpy(), table.label.to_numpy()
    lines = table.groupby("stroke" if mark.width else "label", sort=False).indices.values()
    shown = thinned(max(map(len, lines)))
    for rows in lines:
        style, line = styles[labels[rows[0]]], points[rows]
        if name == "seed line":
            line = line[np.isin(range(len(line)), shown)]
        dashes = style.dashes if mark.dashes is None else mark.dashes
        axes.plot(*line[np.isfinite(line).all(axis=1)].T, c=style.colour, dashes=dashes, **options)


def _draw_shapes(axes: Axes, table: pd.DataFrame, name: str, styles: Styles) -> None:
    mark = MARKS[name]
    for label, rows in table.groupby("label", sort=False):
        x, y, colour = rows.x.to_numpy(), rows.y.to_numpy(), styles[str(label)].colour
        if name == "band":
            axes.fill(x, y, color=colour, alpha=mark.opacity, linewidth=0)
        elif name == "bars":
            axes.bar(x, y, color=colour, width=0.6)
        else:
            axes.plot(x, y, mark.marker, color=colour, ms=mark.size, mfc="none", clip_on=False)


def _dodged(table: pd.DataFrame, plot: Plot) -> pd.DataFrame:
    """Shift each label's points a little along x, so that equal ones do not hide each other."""
    sizes = [*plot.sizes, *plot.trained_sizes]
    order, labels = pd.factorize(table.label)
    shift = (order - (len(labels) - 1) / 2) * min(0.008, 0.04 / max(1, len(labels)))
    if plot.log_x:
        return table.assign(x=table.x * (max(sizes) / min(sizes)) ** shift)
    return table.assign(x=table.x + (max(sizes) - min(sizes)) * shift)


def _draw_guides(axes: Axes, plot: Plot) -> None:
    """Draw the training range, the dotted lines, and the axes of parallel coordinates."""
    ends = set(plot.trained_iterations.values())
    for end in ends:  # The shade deepens towards the range that all cells trained on.
        start = 0.9 if plot.log_x else 0
        axes.axvspan(start, end, color=TRAINING_SHADE, alpha=1 / len(ends), lw=0, zorder=0)
    for x in (*plot.trained_sizes, plot.event_x):
        if x is not None:
            axes.axvline(x, color=GREY, ls=":", lw=1)
    for x in plot.trained_sizes[-1:]:
        above = axes.get_xaxis_transform()
        axes.text(x, 1.02, "trained", transform=above, ha="center", color=GREY, fontsize=7)
    for x, ticks in enumerate(plot.scales):
        axes.axvline(x, color=GREY, lw=0.6)
        for y, text in ticks.items():
            backing = {"color": "white", "alpha": 0.75, "pad": 0.5, "lw": 0}
            axes.text(x + 0.04, y, text, va="center", fontsize=7, bbox=backing)


def _set_x_axis(axes: Axes, plot: Plot, integers: bool, room: int) -> None:
    axes.set_xlabel(wrapped(plot.x_label, room - 8))
    if plot.log_x:
        axes.set_xscale("log")
    if plot.x_max:
        axes.set_xlim(0.9 if plot.log_x else 0, plot.x_max)
    if plot.log_x:
        _set_log_ticks(axes.xaxis)
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=integers, steps=ROUND_STEPS))
    if plot.sizes:
        axes.set_xticks(list(plot.sizes), list(plot.sizes.values()))
        axes.set_xticks([], minor=True)
    if plot.ticks:
        tick_room = (room - 8) // len(plot.ticks)
        longest_word = max(map(len, " ".join(plot.ticks).split()), default=0)
        is_crowded = tick_room < 8 and max(map(len, plot.ticks)) >= tick_room
        upright = is_crowded or tick_room <= longest_word <= UPRIGHT_ROOM  # Never cut a number.
        names = list(fitted(plot.ticks, UPRIGHT_ROOM if upright else tick_room - 1).values())
        axes.set_xticks(range(len(names)), names, rotation=90 if upright else 0)
        axes.set_xlim(-0.5, len(names) - 0.5)
        if upright:
            _make_taller(axes.figure, max(map(breadth, names)) / CHARACTERS_AN_INCH)
        else:
            _make_taller(axes.figure, LINE_INCHES * (lines_in(names) - 1))


def _set_y_axis(axes: Axes, plot: Plot, heights: "pd.Series[float]") -> None:
    axes.set_ylabel(wrapped(plot.y_label, 28))
    if plot.scales:
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.set_yticks([])
    elif plot.log_y:
        axes.set_yscale("log")
        axes.set_ylim(top=min(plot.y_max or math.inf, axes.get_ylim()[1]))
        _set_log_ticks(axes.yaxis)
    else:
        axes.yaxis.set_major_locator(ticker.MaxNLocator("auto", steps=ROUND_STEPS))
    if plot.percent and plot.y_max:
        margin = 0.03 * plot.y_max  # Equal lines at either end take a little more.
        axes.set_ylim(min(0, heights.min()) - margin, max(plot.y_max, heights.max()) + margin)
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))


def _set_log_ticks(axis: Axis) -> None:
    """Write plain numbers, and not powers of ten. A short range also gets its 2s and 5s."""
    low, high = axis.get_view_interval()
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("{x:g}" if high < 150 * low else "")
    if 3 * low < high < 150 * low:
        axis.set_minor_locator(ticker.LogLocator(subs=(2, 5)))


def _handles(styles: Styles) -> dict[str, Artist]:
    return {n: Line2D([], [], color=s.colour, dashes=s.dashes, lw=1.4) for n, s in styles.items()}


def _add_short_legend(figure: Figure, styles: Styles, best: str | None) -> None:
    """For many lines, name only the best, and what the colours and the dashes stand for."""
    colours = {s.colour_name or label: LineStyle(s.colour) for label, s in styles.items()}
    names = list(colours)
    indices = np.linspace(0, len(names) - 1, min(len(names), MOST_LABELS), dtype=int)
    entries = {f"Best: {best}": styles[best]} if best else {}
    entries |= {names[index]: colours[names[index]] for index in indices}
    entries |= {s.dash_name: LineStyle("black", s.dashes) for s in styles.values() if s.dash_name}
    title = f"{len(indices)} of the {len(names)} colours, which run in order"
    _add_legend(figure, _handles(entries), title if len(indices) < len(names) else None)


def _add_legend(figure: Figure, handles: Mapping[str, Artist], title: str | None = None) -> None:
    texts = list(fitted(handles, min(42, characters() - 12)).values())
    longest = math.ceil(max(map(breadth, texts)))
    rows = math.ceil(len(texts) / max(1, characters() // (longest + 9)))
    columns = math.ceil(len(texts) / rows)
    figure.legend(handles.values(), texts, loc="outside lower center", ncols=columns, title=title)
    _make_taller(figure, LINE_INCHES * (rows * lines_in(texts) + bool(title)))


def _make_taller(figure: Any, inches: float) -> None:
    figure.set_figheight(figure.get_figheight() + inches)
