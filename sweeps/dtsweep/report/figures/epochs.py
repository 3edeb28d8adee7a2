"""Accuracy against the epoch, where a run's weights were tested at several."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from dtsweep.analysis.groups import Group
from dtsweep.report.blocks import Entry, Table
from dtsweep.report.figures.plots import Plot, Series, marks_among
from dtsweep.report.figures.sizes import marked
from dtsweep.report.report_data import ReportData

MOST_PLOTS = 12
CAPTION = "Each line follows the same runs, so its points are not rivals."

Lines = dict[str, list[Group]]
"""Each cell's results on one test, by the checkpoint."""


def by_test(subject: ReportData) -> dict[str, Lines]:
    """The tests that some numbered epoch has had, by their names without the checkpoint."""
    found: dict[str, Lines] = defaultdict(lambda: defaultdict(list))
    for group in (g for each in subject.panels.values() for g in each if g.scores):
        weights = group.evaluation.checkpoint
        suffix = ", last checkpoint" if weights == "last" else f", epoch {weights}"
        found[group.evaluation.name.replace(suffix, "")][group.label].append(group)
    tests = {name: own for name, own in found.items() if any(map(_numbered, own.values()))}
    return dict(sorted(tests.items(), key=lambda pair: next(iter(pair[1].values()))[0].size))


def plots(tests: Mapping[str, Lines]) -> list[Plot]:
    def line(label: str, groups: Sequence[Group]) -> Series:
        last = (g for g in groups if g.evaluation.checkpoint == "last")
        at = {g.cell.settings.epochs: g for g in last} | _numbered(groups)
        own = [at[epoch] for epoch in sorted(at)]
        return Series(label, sorted(at), [g.scores for g in own], **marks_among(own))

    return [
        Plot("Epoch", "Accuracy", series, shares=True, whole=True, title=name)
        for name, lines in list(tests.items())[-MOST_PLOTS:]
        if (series := [line(label, own) for label, own in lines.items() if _numbered(own)])
    ]


def table(tests: Mapping[str, Lines], colours: Mapping[str, str]) -> Table:
    rows = [(name, label, own) for name, lines in tests.items() for label, own in lines.items()]
    columns = {
        "Arm": [Entry(label, colour=colours[label]) for _, label, _ in rows],
        "Test": [Entry(name) for name, _, _ in rows],
    }
    epochs = sorted({epoch for *_, own in rows for epoch in _numbered(own)})
    for weights in (*epochs, "last", "best"):
        found = [
            next((g for g in own if g.evaluation.checkpoint == weights), None) for *_, own in rows
        ]
        if any(found):
            heading = weights.title() if isinstance(weights, str) else f"Epoch {weights}"
            columns[heading] = [Entry(marked(g), g.mean) if g else Entry() for g in found]
    columns["Best was epoch"] = [Entry(_best_epochs(own[0])) for *_, own in rows]
    caption = "The best epoch is the last with the top validation accuracy, and is given by seed."
    return Table("Accuracy at each epoch", columns, caption, folded=len(rows) > 24)


def _numbered(groups: Sequence[Group]) -> dict[int, Group]:
    return {n: group for group in groups if isinstance(n := group.evaluation.checkpoint, int)}


def _best_epochs(group: Group) -> str:
    return ", ".join(str(t.record.best_epoch or "none") for t in group.trials if t.record)
