"""Accuracy against the size of the test, wherever evaluations differ in little else."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dtcore.problems.difficulty import Span, Window
from dtsweep.analysis.groups import Group
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.report.report_data import ReportData
from dtsweep.store.scores import SOLVED

WIDE_RANGE = 4
"""Sizes that span this factor get a logarithmic axis."""


@dataclass(frozen=True)
class SizeSeries:
    """Evaluations that differ only in their size, their iterations and their count of examples."""

    panels: dict[str, list[Group]]
    """The groups of each evaluation by its name, from the smallest size up."""

    @property
    def lines(self) -> dict[str, list[Group]]:
        """Each cell's results by size. Of two tests of one size, the longer is taken."""
        groups = list(itertools.chain.from_iterable(self.panels.values()))
        by_size: dict[str, dict[float, Group]] = {group.label: {} for group in groups}
        for group in sorted(groups, key=_order):
            if group.scores:
                by_size[group.label][group.size] = group
        return {label: list(line.values()) for label, line in by_size.items() if line}


def series_of(report: ReportData) -> list[SizeSeries]:
    alike: dict[object, dict[str, list[Group]]] = defaultdict(dict)
    for name, groups in report.panels.items():
        test = groups[0].evaluation
        is_span = isinstance(test.selection.difficulty, Span)
        if not (test.is_objective or is_span or report.is_earlier_epoch(name)):
            alike[test.apart_from_size][name] = groups
    candidates = [
        SizeSeries(dict(sorted(panels.items(), key=lambda panel: _order(panel[1][0]))))
        for panels in alike.values()
    ]
    return [series for series in candidates if any(len(line) > 1 for line in series.lines.values())]


def results_by_size(report: ReportData, group: Group) -> list[Group]:
    """Return the results of a group's cell at every size of the group's series."""
    matches = (series for series in series_of(report) if group.evaluation.name in series.panels)
    return next((series.lines.get(group.label, []) for series in matches), [])


def largest_solved(line: Sequence[Group]) -> Group | None:
    """Return the largest test that is solved together with all smaller ones."""
    solved = list(itertools.takewhile(lambda group: group.mean >= SOLVED, line))
    return solved[-1] if solved else None


def accuracy_plot(lines: Mapping[str, Sequence[Group]]) -> list[Plot]:
    series = [
        Series(label, [g.size for g in line], [g.scores for g in line], groups=line)
        for label, line in lines.items()
    ]
    return [_plot(lines, "Accuracy", series, percent=True)]


def iterations_plot(lines: Mapping[str, Sequence[Group]]) -> list[Plot]:
    """Plot only nets that can iterate freely, at the sizes that some seed solves."""
    series = []
    for label, line in lines.items():
        if solved := [g for g in line if g.solving_iterations and g.cell.net.depth(2**30) == 2**30]:
            iterations = [group.solving_iterations for group in solved]
            series.append(Series(label, [g.size for g in solved], iterations, average=np.nanmedian))
    return [_plot(lines, "Iterations needed", series, percent=False)] if series else []


def _plot(
    lines: Mapping[str, Sequence[Group]], y_label: str, series: list[Series], *, percent: bool
) -> Plot:
    groups = [group for line in lines.values() for group in line]
    sizes = {group.size: _tick(group) for group in groups}
    trained = sorted({size for group in groups for size in group.cell.settings.train_sizes})
    windows = isinstance(groups[0].evaluation.selection.difficulty, Window)
    log_x = not windows and max(*sizes, *trained) >= WIDE_RANGE * min(*sizes, *trained)
    x_label = "Test examples, from easy to hard" if windows else "Size of the test examples"
    plot = Plot(x_label, y_label, series, percent=percent, sizes=sizes, trained_sizes=trained)
    return replace(plot, up_to_100=True, log_x=log_x, log_y=log_x and not percent)


def _tick(group: Group) -> str:
    difficulty = group.evaluation.selection.difficulty
    if isinstance(difficulty, Window):
        return f"{difficulty.start:,} to\n{difficulty.stop:,}"
    return str(difficulty.size)


def _order(group: Group) -> tuple[float, int]:
    return group.size, group.length
