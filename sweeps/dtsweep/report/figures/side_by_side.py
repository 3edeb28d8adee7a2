"""Drawing equal lines side by side, so that none hides another.

A line is moved only where it would touch another, and no further than that takes.
`web/side_by_side.js` does the same for the page.
"""

import numpy as np
import pandas as pd

from dtsweep.store.scores import Floats

MOVED_MARKS = ("curve", "line", "thin", "held", "level", "points", "cut short", "diverged")
GAP, WIDEST_BUNDLE = 0.017, 0.2
"""As shares of the axis: between two lines, and across all of them if all are equal."""


def side_by_side(table: pd.DataFrame, log_y: bool, span: float | None) -> pd.DataFrame:
    """Return one plot's table with its means moved apart. `span` is the axis's, if it is fixed."""
    means = table[table.mark.isin(MOVED_MARKS) & (table.text == "")]
    means = means.assign(y=np.log(means.y.where(means.y > 0))).dropna() if log_y else means
    lines = [rows.sort_values("x") for _, rows in means.groupby("label", sort=False)]
    if len(lines) < 2 or any(line.groupby("x").y.nunique().max() > 1 for line in lines):
        return table  # A scatter of samples has several values at one x.
    x = np.unique(means.x)
    heights = np.array([np.interp(x, line.x, line.y, np.nan, np.nan) for line in lines])
    gap = min(GAP, WIDEST_BUNDLE / len(lines)) * (span or np.ptp(means.y) or 1)
    moved = table.y.copy()
    for line, apart in zip(lines, _apart(heights, gap), strict=True):
        y = apart[np.searchsorted(x, line.x)]
        moved[line.index] = np.exp(y) if log_y else y
    return table.assign(y=moved)


def _apart(heights: Floats, gap: float) -> Floats:
    """Take the mean of pushing the lines apart upwards and downwards. They are along axis 0."""
    order = np.argsort(heights, axis=0, kind="stable")
    steps = gap * np.arange(len(heights))[:, None]
    level = np.take_along_axis(heights, order, axis=0) - steps
    upwards, downwards = np.fmax.accumulate(level), np.fmin.accumulate(level[::-1])[::-1]
    return np.take_along_axis((upwards + downwards) / 2 + steps, order.argsort(axis=0), axis=0)
