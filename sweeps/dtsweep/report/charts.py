"""What the page's scripts draw from: the same plots as the paper's, and the cells to choose."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from dtsweep.report.blocks import Drawing
from dtsweep.report.figures.labels import shortened
from dtsweep.report.figures.line_styles import DASHES
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.report.report_data import ReportData
from dtsweep.text.words import qualified, show

MOST_SHOWN_AT_FIRST = 12
_PLAIN = ("x_label", "y_label", "title", "shares", "log_x", "log_y", "mark", "ceiling")


def chart(drawing: Drawing) -> dict[str, Any]:
    labels = list(dict.fromkeys(each.label for plot in drawing.plots for each in plot.series))
    return {
        "plots": list(map(_plot, drawing.plots)),
        "labels": [
            {
                "label": label,
                "short": short,
                "colour": ink,
                "dashes": DASHES[getattr(ink, "dash", 0)],
            }
            for label, short in shortened(labels, 30).items()
            for ink in [drawing.colours[label]]
        ],
    }


def cells(subject: ReportData) -> dict[str, Any]:
    """Each cell with its place on every axis, and those that the charts begin with."""
    places = {}
    for results in subject.sweeps:
        axes = list(dict.fromkeys(axis for cell in results.sweep.cells for axis in cell.axes))
        for cell in results.sweep.tested_cells:
            place = {"sweep": results.sweep.name, "arm": cell.arm_label}
            values = {axis: show(cell.settings.value(axis)) for axis in axes}
            places[qualified(subject.qualifier(results), cell.label)] = place | values
    best = sorted(subject.cells, key=subject.rank)
    few = list(dict.fromkeys([*best[:5], *list(subject.cells)[:1]]))  # With a likely baseline.
    return {
        "places": [[label, places[label]] for label in subject.cells],
        "ranking": best,
        "first": best if len(best) <= MOST_SHOWN_AT_FIRST else few,
    }


def _plot(plot: Plot) -> dict[str, Any]:
    return {name: getattr(plot, name) for name in _PLAIN} | {
        "series": list(map(_series, plot.series)),
        "top": plot.top if plot.shares else None,
        "ticks": list(plot.at.items() or enumerate(plot.ticks)),
        "trained": list(plot.trained),
        "shaded_to": list(plot.shaded_to),
        "scales": [list(marks.items()) for marks in plot.scales],
    }


def _series(series: Series) -> dict[str, Any]:
    plain = ("label", "style", "names", "until", "title", "texts", "strong", "whole", "cut", "lost")
    return {name: getattr(series, name) for name in plain} | {
        "x": np.asarray(series.x).tolist(),
        "mean": _numbers(series.mean.tolist()),
        "seeds": list(map(_numbers, series.by_seed.tolist())),
    }


def _numbers(values: Iterable[float]) -> list[float | None]:
    return [float(f"{value:.6g}") if math.isfinite(value) else None for value in values]
