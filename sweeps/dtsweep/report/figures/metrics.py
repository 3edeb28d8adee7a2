"""The curves of the user's own metrics."""

import math
from collections.abc import Sequence

from dtsweep.analysis.groups import Group
from dtsweep.report.figures.plots import Plot, Series


def metric_plots(groups: Sequence[Group]) -> list[Plot]:
    names = dict.fromkeys(name for group in groups for name in group.measured[0].metrics)
    return [
        Plot("Iteration", name, [_series(g, name) for g in groups if name in g.measured[0].metrics])
        for name in names
    ]


def _series(group: Group, name: str) -> Series:
    seeds = [[math.nan if v is None else v for v in each.metrics[name]] for each in group.measured]
    by_iteration, names = list(zip(*map(group.held, seeds), strict=True)), map(str, group.finals)
    lengths = list(map(len, seeds))
    return Series(group.label, group.iterations, by_iteration, names=list(names), lengths=lengths)
