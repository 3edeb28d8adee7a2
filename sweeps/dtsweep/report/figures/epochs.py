"""Accuracy against the epoch, where a run's weights were tested at several."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

from dtsweep.analysis.groups import Group
from dtsweep.analysis.results_table import score_text
from dtsweep.report.blocks import Entry, Table
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.report.report_data import ReportData

MOST_PLOTS = 12
CAPTION = "Each line follows the same runs, so its points are not rivals."

Cells = dict[str, dict[int | str, Group]]
"""The results of one test, by the cell's label and then by the checkpoint."""


def by_test(report: ReportData) -> dict[str, Cells]:
    """Return the tests that were run at a numbered epoch, named without their checkpoint."""
    tests: dict[str, Cells] = defaultdict(lambda: defaultdict(dict))
    sizes: dict[str, float] = {}
    for group in chain.from_iterable(report.panels.values()):
        checkpoint = group.evaluation.checkpoint
        suffix = ", last checkpoint" if checkpoint == "last" else f", epoch {checkpoint}"
        if group.scores:
            name = group.evaluation.name.replace(suffix, "")
            tests[name][group.label].setdefault(checkpoint, group)
            sizes.setdefault(name, group.size)
    names = sorted(tests, key=sizes.__getitem__)
    return {name: tests[name] for name in names if any(map(_numbered, tests[name].values()))}


def plots(tests: Mapping[str, Cells]) -> list[Plot]:
    result = []
    for name, cells in list(tests.items())[-MOST_PLOTS:]:
        series = [_series(label, groups) for label, groups in cells.items() if _numbered(groups)]
        result.append(Plot("Epoch", "Accuracy", series, percent=True, up_to_100=True, title=name))
    return result


def table(tests: Mapping[str, Cells], colours: Mapping[str, str]) -> Table:
    rows = [(name, label) for name, cells in tests.items() for label in cells]
    results = [tests[name][label] for name, label in rows]
    columns = {
        "Arm": [Entry(label, colour=colours[label]) for _, label in rows],
        "Test": [Entry(name) for name, _ in rows],
    }
    epochs = sorted({epoch for groups in results for epoch in _numbered(groups)})
    checkpoints: list[int | str] = [*epochs, "last", "best"]
    for checkpoint in checkpoints:
        column = [groups.get(checkpoint) for groups in results]
        if any(column):
            heading = checkpoint.title() if isinstance(checkpoint, str) else f"Epoch {checkpoint}"
            columns[heading] = [Entry(score_text(g), g.mean) if g else Entry() for g in column]
    columns["Best was epoch"] = [Entry(_best_epochs([*groups.values()])) for groups in results]
    caption = "The best epoch is the last with the top validation accuracy, and is given by seed."
    return Table("Accuracy at each epoch", columns, caption, folded=len(rows) > 24)


def _series(label: str, by_checkpoint: Mapping[int | str, Group]) -> Series:
    by_epoch = _numbered(by_checkpoint)
    if last := by_checkpoint.get("last"):
        by_epoch.setdefault(last.cell.settings.epochs, last)
    groups = [by_epoch[epoch] for epoch in sorted(by_epoch)]
    return Series(label, sorted(by_epoch), [group.scores for group in groups], groups=groups)


def _numbered(by_checkpoint: Mapping[int | str, Group]) -> dict[int, Group]:
    return {epoch: group for epoch, group in by_checkpoint.items() if isinstance(epoch, int)}


def _best_epochs(groups: Sequence[Group]) -> str:
    return ", ".join(str(t.record.best_epoch or "none") for t in groups[0].trials if t.record)
