"""Describing a cell's problem, even if the user's class for it is missing or has been edited."""

from dtcore.config.declaration import SettingError
from dtcore.config.migrate import is_current
from dtcore.plugins.classes import PluginError
from dtcore.problems import PooledProblem, Problem
from dtcore.problems.difficulty import Difficulty, Size, Span
from dtsweep.analysis.groups import Group
from dtsweep.report.report_data import ReportData
from dtsweep.store.redaction import withheld_settings
from dtsweep.store.sweep_records import Cell
from dtsweep.text.words import show


def problem_if_unchanged(cell: Cell) -> Problem | None:
    """Return the cell's problem, or None if it cannot be loaded as it was when the cell ran."""
    selection = cell.measurements[0].selection
    if withheld_settings(selection.options):
        return None
    try:
        return selection.problem_object if is_current(selection.code, [selection.problem]) else None
    except (PluginError, SettingError):  # An imported run may have a problem that we lack.
        return None


def describe_training(group: Group, report: ReportData) -> str:
    """Describe the training sizes, and any larger size that helped to train or choose the runs."""
    cell, ancestry = group.cell, report.results_of(group).ancestry
    problem = problem_if_unchanged(cell)
    run = cell.settings_at(next(iter(cell.runs)))
    smallest, largest = run.train_sizes[0], run.train_sizes[-1]

    def describe(difficulty: Difficulty) -> str:
        return difficulty.in_words(problem) if problem else f"size {show(difficulty.as_numbers)}"

    if isinstance(problem, PooledProblem):
        text = describe(Span(1, run.train_data))
    else:
        text = describe(Size(largest))
        if smallest < largest:  # "8 to 16 bits", if both ends have the same unit.
            start = describe(Size(smallest))
            number, _, unit = start.partition(" ")
            text = f"{number if text.endswith(f' {unit}') else start} to {text}"

    others: list[tuple[Difficulty, str]] = [(Size(0), "")]
    for parent in ancestry.lineage(run)[1:]:
        others.append((Size(parent.train_sizes[-1]), "after training on"))
        others.append((Size(parent.val_data or 0), "from weights chosen on"))
    if group.evaluation.checkpoint == "best":
        others.append((Size(run.val_data or 0), "and chosen on"))
    selections = [test.selection for test in cell.objectives]
    selections += [choice.selection for choice in ancestry.choices(run)]
    others += [(selection.difficulty, "with settings chosen on") for selection in selections]
    hardest, how = max(others, key=lambda pair: pair[0].largest)
    return f"{text} {how} {describe(hardest)}" if hardest.largest > largest else text
