"""What a plot shows: a measure against a number, with a series for each cell."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import zip_longest

import numpy as np

from dtsweep.analysis.groups import Group
from dtsweep.store.scores import Floats

DIVERGED_CAPTION = "A cross marks a cell with a seed that diverged, which scores 0."


@dataclass(frozen=True)
class Series:
    """A line or a set of points: an average over seeds, and the seeds themselves."""

    label: str
    x: Sequence[float]
    seeds: Sequence[Sequence[float]]
    """The seeds' values at each `x`."""
    mark: str = "line"
    """How the average is drawn: a key of `chart.MARKS`. A level has one value and no `x`."""
    _: KW_ONLY
    average: Callable[..., Floats] = np.nanmean
    seed_names: Sequence[str] = ()
    """Given if every `x` has the same seeds in the same order, so that each seed is a line."""
    lengths: Sequence[int] = ()
    """At how many `x` each seed was measured. After those, it keeps its last value."""
    level_until: float | None = None
    """The last value is continued as a level line up to this `x`."""
    groups: Sequence[Group] = ()
    """The test results behind the last points, one for each. They decide the warning marks."""
    name: str = ""
    """What a tooltip calls the series, if not by its label."""
    texts: Sequence[str] = ()
    """A text for each point."""
    arm: str = ""
    """The arm whose colour the series takes, if its label is not a cell's."""

    @property
    def values(self) -> Floats:
        """`[seeds, len(x)]`, padded with NaN where an `x` has fewer seeds."""
        return np.array(list(zip_longest(*self.seeds, fillvalue=math.nan)), dtype=np.float64)

    @property
    def by_seed(self) -> Floats:
        """`values`, with NaN after the end of each seed's test."""
        values = self.values
        for row, length in zip(values, self.lengths, strict=False):
            row[length:] = math.nan
        return values

    @property
    def mean(self) -> Floats:
        with warnings.catch_warnings(action="ignore"):  # An `x` may have nothing but NaN.
            return self.average(self.values, axis=0)

    @property
    def fully_measured(self) -> int:
        """At how many `x` every seed was measured."""
        return min(self.lengths, default=len(self.x))

    @property
    def cut(self) -> list[int]:
        """The indices of the points whose test ended while a seed was still changing."""
        return self._points_where(lambda group: group.cut_short)

    @property
    def diverged(self) -> list[int]:
        """The indices of the points that include a seed that diverged."""
        return self._points_where(lambda group: group.count("diverged"))

    def _points_where(self, condition: Callable[[Group], int]) -> list[int]:
        points = enumerate(self.groups, start=len(self.x) - len(self.groups))
        return [index for index, group in points if condition(group)]


@dataclass(frozen=True)
class Plot:
    """One pair of axes."""

    x_label: str
    y_label: str
    series: Sequence[Series]
    _: KW_ONLY
    title: str = ""
    percent: bool = False
    """Whether the values are fractions, which are shown as percents from 0 up."""
    up_to_100: bool = False
    """Whether percents are shown up to 100, unless all are low."""
    x_max: float | None = None
    y_max: float | None = None
    log_x: bool = False
    log_y: bool = False
    spreads: bool = False
    """Whether one standard deviation each way is shown: as a band on curves, and else as bars."""
    ticks: Sequence[str] = ()
    """The names of x = 0, 1, 2 and so on, where the x axis has choices."""
    sizes: Mapping[float, str] = field(default_factory=dict)
    """The ticks, where the x axis has a few test sizes."""
    trained_sizes: Sequence[float] = ()
    trained_iterations: Mapping[str, int] = field(default_factory=dict)
    """By label, the end of the training range, which is shaded."""
    event_x: float | None = None
    """Where a dotted line shows that something happened."""
    scales: Sequence[Mapping[float, str]] = ()
    """For parallel coordinates, the ticks of the upright axis at each `x`."""


def log_spaced(count: int, most: int) -> list[int]:
    """Pick about `most` of `count` indices, evenly spread on a logarithmic axis."""
    return sorted({round(count ** (step / most)) - 1 for step in range(most + 1)})
