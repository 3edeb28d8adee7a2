"""A measure against a number, for several cells: the data that most plots are."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import fmean, median
from typing import Any, Literal

import numpy as np

from dtsweep.analysis.groups import Group
from dtsweep.store.scores import Floats

LOW = 0.25
HELD_CAPTION = (
    "A mean is dotted where some of its seeds had stopped changing, and keep their last value."
)
STAR_CAPTION = "A star marks a test that ended while a seed was still changing."
CUT_CAPTION = "An arrowhead marks a test that ended while a seed was still changing."
LOST_CAPTION = "A cross marks a cell with a seed that diverged, which scores 0."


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
    names: Sequence[str] = ()
    """The seeds', where every `x` has the same ones in the same order."""
    until: float | None = None
    """An `x` up to which its last value holds."""
    title: str = ""
    texts: Sequence[str] = ()
    """With a plot's `scales`: what the line stands for, and its value at each `x`.
    Without, `texts` name the points."""
    strong: bool = False
    lengths: Sequence[int] = ()
    """For each seed, at how many `x` it was measured. After those, its last value is held."""
    cut: Sequence[int] = ()
    """The places in `x` at which a test ended while a seed was still changing."""
    lost: Sequence[int] = ()
    """Those at which a seed had diverged."""
    arm: str = ""
    """The arm whose colour it takes, if it is no cell's own line."""

    @property
    def whole(self) -> int:
        """At how many `x` every seed was measured."""
        return min(self.lengths, default=len(self.x))

    @property
    def by_seed(self) -> Floats:
        """`[seeds, len(x)]`, with NaN for whatever was not measured."""
        values = np.array(list(zip_longest(*self.seeds, fillvalue=math.nan)), dtype=np.float64)
        for own, length in zip(values, self.lengths, strict=False):
            own[length:] = math.nan
        return values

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
    """Whether shares are shown up to 1, unless all are low. They always start at 0."""
    at: Mapping[float, str] = field(default_factory=dict)
    """The names of the `x`, where the series share a few. Their marks are then set side by side."""
    trained: Sequence[float] = ()
    """The `x` that were trained on."""
    shaded_to: Sequence[float] = ()
    """The ends of the ranges of `x` that were trained on."""
    scales: Sequence[Mapping[float, str]] = ()
    """For parallel coordinates: the marks along the axis at each `x`."""

    @property
    def top(self) -> float:
        """The most that is shown of shares."""
        most = max(
            (v for each in self.series for own in each.seeds for v in own if v > 0), default=0
        )
        return share_limit(most) if self.whole or most < LOW else min(1, 1.05 * most)


def log_spaced_reads(group: Group, most: int) -> list[int]:
    """About so many places in its curves, spread evenly on a logarithmic axis."""
    return sorted({round(len(group.iterations) ** (n / most)) - 1 for n in range(most + 1)})


def share_limit(most: float) -> float:
    """All of the axis, unless everything would lie at its foot."""
    return 1.1 * most if 0 < most < LOW else 1


def marks_among(groups: Sequence[Group], places: Sequence[int] = ()) -> dict[str, Any]:
    """The `cut` and `lost` of a series that has these places for the groups, or one for each."""
    pairs = list(zip(places or range(len(groups)), groups, strict=True))
    return {
        "cut": [at for at, group in pairs if group.cut_short],
        "lost": [at for at, group in pairs if group.count("diverged")],
    }


def marks_caption(plots: Sequence[Plot]) -> str:
    """What the marks of held and cut tests mean, as far as the plots have any."""
    series = [each for plot in plots for each in plot.series]
    held, cut = any(s.whole < len(s.x) for s in series), any(s.cut for s in series)
    lost = any(each.lost for each in series)
    return f" {HELD_CAPTION}" * held + f" {CUT_CAPTION}" * cut + f" {LOST_CAPTION}" * lost
