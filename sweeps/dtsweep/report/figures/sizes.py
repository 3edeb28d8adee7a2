"""Accuracy against the size of the test, wherever evaluations differ in little else."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dtcore.problems.difficulty import Span, Window
from dtsweep.analysis.groups import Group
from dtsweep.report.blocks import Entry, Table
from dtsweep.report.figures.plots import STAR_CAPTION, Plot, Series, marks_among
from dtsweep.report.report_data import ReportData
from dtsweep.store.scores import SOLVED
from dtsweep.text.words import with_spread

WIDE_RANGE = 4
"""Sizes that span this factor get a logarithmic axis."""


@dataclass(frozen=True)
class SizeSeries:
    """Evaluations that differ only in their size, their iterations and their count of examples."""

    panels: dict[str, list[Group]]
    """Their groups by their names, from the smallest size up."""

    @property
    def lines(self) -> dict[str, list[Group]]:
        """Each cell's results by size. Of two tests of one size, the longer is taken."""
        by_size: dict[str, dict[float, Group]] = defaultdict(dict)
        groups = (group for own in self.panels.values() for group in own if group.scores)
        for group in sorted(groups, key=_order):
            by_size[group.label][group.size] = group
        labels = dict.fromkeys(group.label for own in self.panels.values() for group in own)
        return {label: list(by_size[label].values()) for label in labels if label in by_size}


def series_of(subject: ReportData) -> list[SizeSeries]:
    alike: dict[object, dict[str, list[Group]]] = defaultdict(dict)
    for name, groups in subject.panels.items():
        test = groups[0].evaluation
        is_span = isinstance(test.selection.difficulty, Span)
        if not (test.is_objective or is_span or subject.is_on_the_way(name)):
            alike[test.apart_from_size][name] = groups
    found = [
        SizeSeries(dict(sorted(panels.items(), key=lambda panel: _order(panel[1][0]))))
        for panels in alike.values()
    ]
    return [each for each in found if any(len(line) > 1 for line in each.lines.values())]


def line_through(subject: ReportData, group: Group) -> list[Group]:
    """The results of a group's cell at every size of the group's series."""
    own = (each for each in series_of(subject) if group.evaluation.name in each.panels)
    return next((each.lines.get(group.label, []) for each in own), [])


def reach(line: Sequence[Group]) -> Group | None:
    """The largest test up to which every one is solved."""
    solved = list(itertools.takewhile(lambda group: group.mean >= SOLVED, line))
    return solved[-1] if solved else None


def accuracy_plot(lines: Mapping[str, Sequence[Group]]) -> list[Plot]:
    series = [
        Series(label, [g.size for g in line], [g.scores for g in line], **marks_among(line))
        for label, line in lines.items()
    ]
    return [_plot(lines, "Accuracy", series, shares=True)]


def iterations_plot(lines: Mapping[str, Sequence[Group]]) -> list[Plot]:
    """Only nets that can iterate, at the sizes that some seed solves."""
    series = [
        Series(label, [g.size for g in own], [g.solving_iterations for g in own], medians=True)
        for label, line in lines.items()
        if (own := [g for g in line if g.solving_iterations and g.cell.net.depth(2**30) == 2**30])
    ]
    return [_plot(lines, "Iterations needed", series, shares=False)] if series else []


def size_table(series: SizeSeries, colours: Mapping[str, str], title: str) -> Table:
    labels = list(dict.fromkeys(g.label for groups in series.panels.values() for g in groups))
    columns = {"Arm": [Entry(label, colour=colours[label]) for label in labels]}
    for name, groups in series.panels.items():
        scored = {g.label: Entry(marked(g), g.mean) for g in groups if g.scores}
        columns[name] = [scored.get(label, Entry()) for label in labels]
    caption = "The mean accuracy over seeds at the last iteration, and its standard deviation."
    return Table(title, columns, f"{caption} {cut_note(series)}".strip(), folded=len(labels) > 24)


def marked(group: Group) -> str:
    return with_spread(group.mean, group.sd) + "*" * bool(group.cut_short)


def cut_note(series: SizeSeries) -> str:
    cut = any(group.cut_short for groups in series.panels.values() for group in groups)
    return STAR_CAPTION * cut


def _plot(
    lines: Mapping[str, Sequence[Group]], y_label: str, series: list[Series], *, shares: bool
) -> Plot:
    groups = [group for line in lines.values() for group in line]
    at = {group.size: _tick(group) for group in groups}
    trained = sorted({size for group in groups for size in group.cell.settings.train_sizes})
    windows = isinstance(groups[0].evaluation.selection.difficulty, Window)
    log_x = not windows and max(*at, *trained) >= WIDE_RANGE * min(*at, *trained)
    x_label = "Test examples, from easy to hard" if windows else "Size of the test examples"
    return Plot(
        x_label,
        y_label,
        series,
        shares,
        log_x=log_x,
        log_y=log_x and not shares,
        whole=True,
        at=at,
        trained=trained,
    )


def _tick(group: Group) -> str:
    difficulty = group.evaluation.selection.difficulty
    if isinstance(difficulty, Window):
        return f"{difficulty.start:,} to\n{difficulty.stop:,}"
    return str(difficulty.size)


def _order(group: Group) -> tuple[float, int]:
    return group.size, group.length
