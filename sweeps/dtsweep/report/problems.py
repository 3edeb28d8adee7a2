"""A cell's problem. A report can be written where a user's class is absent, or has been edited."""

from dtcore.declaring import SettingError
from dtcore.migrate import is_current
from dtcore.plugins.classes import PluginError
from dtcore.problems import Difficulty, PooledProblem, Problem
from dtsweep.analysis.groups import Group
from dtsweep.report.subject import Subject
from dtsweep.store.records import Cell
from dtsweep.store.withholding import withheld_among
from dtsweep.words import show


def problem_as_it_was(cell: Cell) -> Problem | None:
    chosen = cell.measurements[0].selection
    if withheld_among(chosen.options):
        return None
    try:
        return chosen.maker if is_current(chosen.code, [chosen.problem]) else None
    except (PluginError, SettingError):  # An imported run may have a problem that we lack.
        return None


def trained_on(group: Group, subject: Subject) -> str:
    """Its training difficulty in words, and the largest other that had a part if that is larger."""
    cell, ancestry = group.cell, subject.results_of(group).ancestry
    problem, run = problem_as_it_was(cell), cell.settings_at(next(iter(cell.runs)))

    def describe(data: Difficulty) -> str:
        return problem.describe(data) if problem else f"size {show(data)}"

    others: list[tuple[Difficulty, str]] = []
    for parent in ancestry.line(run)[1:]:
        others += [(parent.train_sizes[-1], " after training on")]
        others += [(parent.val_data or 0, " from weights chosen on")]
    if group.evaluation.checkpoint == "best":
        others += [(run.val_data or 0, " and chosen on")]
    objectives = [each.selection for each in cell.objectives]
    objectives += [choice.selection for choice in ancestry.choices(run)]
    others += [(each.difficulty, " with settings chosen on") for each in objectives]
    data, how = max(others, key=lambda pair: _end(pair[0]), default=(0, ""))
    ends = [describe(size) for size in dict.fromkeys([run.train_sizes[0], run.train_sizes[-1]])]
    number, _, unit = ends[0].partition(" ")
    own = " to ".join([number, ends[1]] if ends[1:] and ends[1].endswith(f" {unit}") else ends)
    own = describe((1, run.train_data)) if isinstance(problem, PooledProblem) else own
    return f"{own}{how} {describe(data)}" if _end(data) > run.train_sizes[-1] else own


def _end(data: Difficulty) -> int:
    return data if isinstance(data, int) else data[1]
