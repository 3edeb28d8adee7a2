"""A figure as one tidy table and one description, from which the files and the page are drawn."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dtsweep.report.figures.line_styles import LineStyle, told_apart
from dtsweep.report.figures.plots import DIVERGED_CAPTION, Plot, Series, log_spaced
from dtsweep.report.figures.side_by_side import MOVED_MARKS
from dtsweep.store.scores import Floats

MOST_MARKERS = 40
LOW_ACCURACY = 0.25


class Mark(NamedTuple):
    """How a stroke is drawn. Widths and sizes are in points."""

    width: float = 0
    marker: str = ""
    size: float = 0
    opacity: float = 1
    dashes: tuple[float, ...] | None = ()
    """None stands for the dashes of the stroke's label."""
    is_detail: bool = False
    """Whether it shows the seeds or their band, which can be hidden."""
    caption: str = ""


MARKS = {  # From the back to the front.
    "band": Mark(opacity=0.13, is_detail=True),
    "spread": Mark(3, opacity=0.25),
    "seed line": Mark(0.5, opacity=0.5, is_detail=True),
    "seed point": Mark(0, "o", 2.7, opacity=0.4, is_detail=True),
    "bars": Mark(),
    "level": Mark(1.4, dashes=(3.7, 1.6)),
    "thin": Mark(0.9, dashes=None),
    "interval": Mark(1.4),
    "curve": Mark(1.4, dashes=None),
    "line": Mark(1.4, "o", 3.8, dashes=None),
    "stairs": Mark(1.4, "o", 3.8),
    "sample": Mark(0.8, "o", 3),
    "winner": Mark(2.4, "o", 3),
    "points": Mark(0, "o", 4.5, opacity=0.85),
    "held": Mark(
        1.4,
        dashes=(0.8, 1.3),
        caption="A mean is dotted where some of its seeds had stopped changing, and keep their "
        "last value.",
    ),
    "cut short": Mark(
        0, ">", 7, caption="An arrowhead marks a test that ended while a seed was still changing."
    ),
    "diverged": Mark(0, "x", 7, caption=DIVERGED_CAPTION),
}


@dataclass(frozen=True)
class Chart:
    table: pd.DataFrame
    """A row for each point, with its `x`, `y` and `text`. The points of one `stroke` are joined,
    and share their `subplot`, `label`, `mark`, `name` and `seed`."""
    plots: Sequence[Plot]
    """The axes of each subplot. They have no series, because the table has taken those."""
    styles: Mapping[str, LineStyle]
    """The colour and dashes of each label."""

    @classmethod
    def of(cls, plots: Sequence[Plot], styles: Mapping[str, LineStyle]) -> "Chart":
        table = _table(plots)
        highest = table.groupby("subplot").y.max()
        axes = [
            replace(plot, series=(), y_max=_y_max(plot, highest.get(index, 0)))
            for index, plot in enumerate(plots)
        ]
        return cls(table, axes, styles)

    def only(self, labels: Collection[str]) -> "Chart":
        styles = {label: style for label, style in self.styles.items() if label in labels}
        return Chart(self.table[self.table.label.isin(labels)], self.plots, told_apart(styles))

    @property
    def marks_caption(self) -> str:
        """Sentences that explain the chart's unusual marks, each after a space."""
        used = set(self.table.mark.unique())
        text = "".join(f" {m.caption}" for name, m in MARKS.items() if m.caption and name in used)
        means = self.table[self.table.mark.isin(MOVED_MARKS) & (self.table.text == "")]
        points = means.drop_duplicates(["subplot", "label", "x", "y"])
        overlap = points.duplicated(["subplot", "x", "y"]).any()
        return f"{text} Equal lines are drawn side by side." if overlap else text


def accuracy_limit(highest: float) -> float:
    """Show all of the axis, unless everything would then lie at its foot."""
    return 1.1 * highest if 0 < highest < LOW_ACCURACY else 1


def thinned(count: int) -> list[int]:
    """Pick enough of `count` indices to draw a faint line, on a linear or a logarithmic axis."""
    return sorted({*np.linspace(0, count - 1, 80, dtype=int).tolist(), *log_spaced(count, 20)})


def _y_max(plot: Plot, highest: float) -> float | None:
    if not plot.percent:
        return plot.y_max
    if plot.up_to_100 or highest < LOW_ACCURACY:
        return accuracy_limit(highest)
    return min(1, 1.05 * highest)


class _Stroke(NamedTuple):
    mark: str
    x: Any
    y: Any
    seed: str = ""
    texts: Sequence[str] = ()


def _table(plots: Sequence[Plot]) -> pd.DataFrame:
    strokes, shared = [], []
    for index, plot in enumerate(plots):
        for series in plot.series:
            for stroke in _strokes(plot, series):
                strokes.append(stroke)
                shared.append((index, series.label, stroke.mark, series.name, stroke.seed))
    numbers = np.repeat(range(len(strokes)), [len(stroke.x) for stroke in strokes])
    table = pd.DataFrame(shared, columns=["subplot", "label", "mark", "name", "seed"]).take(numbers)
    table["x"] = np.concatenate([stroke.x for stroke in strokes])
    table["y"] = np.concatenate([stroke.y for stroke in strokes])
    table["text"] = [text for s in strokes for text in s.texts or [""] * len(s.x)]
    is_known = np.isfinite(table.y.to_numpy())
    table["stroke"] = numbers + np.cumsum(~is_known)  # A missing value breaks its line in two.
    return table[is_known].reset_index(drop=True)


def _strokes(plot: Plot, series: Series) -> Iterator[_Stroke]:
    if series.mark == "level":
        everywhere = sorted({x for other in plot.series for x in other.x})
        series = replace(series, x=everywhere, seeds=[series.seeds[0]] * len(everywhere))
    x, mean, measured = np.array(series.x, dtype=float), series.mean, series.fully_measured
    if max(map(len, series.seeds)) > 1:
        yield from _seed_strokes(plot, series, x)

    mark = series.mark
    if len(x) == 1 and mark != "bars":
        mark = "points"
    elif len(x) > MOST_MARKERS and mark == "line":
        mark = "curve"
    only_seed = series.seed_names[0] if len(series.seed_names) == 1 else ""
    yield _Stroke(mark, x[:measured], mean[:measured], only_seed, series.texts)
    if measured < len(x):
        yield _Stroke("held", x[measured - 1 :], mean[measured - 1 :])
    if series.level_until:
        yield _Stroke("level", [x[-1], series.level_until], mean[[-1, -1]])
    yield _Stroke("cut short", x[series.cut], mean[series.cut])
    yield _Stroke("diverged", x[series.diverged], mean[series.diverged])


def _seed_strokes(plot: Plot, series: Series, x: Floats) -> Iterator[_Stroke]:
    if plot.spreads and series.mark == "curve":
        outline = thinned(len(x))
        low, high = _within_one_sd(series.values[:, outline])
        yield _Stroke("band", x[outline + outline[::-1]], np.append(low, high[::-1]))
    elif plot.spreads and series.mark == "line":
        for position, values in zip(x, series.seeds, strict=True):
            yield _Stroke("spread", [position] * 2, _within_one_sd(np.array(values)))
    joined = series.seed_names or series.mark == "level" or len(x) > MOST_MARKERS
    mark = "seed line" if joined and len(x) > 1 else "seed point"
    for index, values in enumerate(series.by_seed):
        yield _Stroke(mark, x, values, series.seed_names[index] if series.seed_names else "")


def _within_one_sd(accuracies: Floats) -> tuple[Floats, Floats]:
    mean, sd = accuracies.mean(axis=0), accuracies.std(axis=0, ddof=min(1, len(accuracies) - 1))
    return (mean - sd).clip(0, 1), (mean + sd).clip(0, 1)
