"""A cell's problem. A report can be written where a user's class is absent, or has been edited."""

from dtcore.config.declaration import SettingError
from dtcore.config.migrate import is_current
from dtcore.plugins.classes import PluginError
from dtcore.problems import PooledProblem, Problem
from dtcore.problems.difficulty import Difficulty, Size, Span
from dtsweep.analysis.groups import Group
from dtsweep.report.report_data import ReportData
from dtsweep.store.records import Cell
from dtsweep.store.redaction import withheld_among
from dtsweep.text.words import show


def problem_as_it_was(cell: Cell) -> Problem | None:
    chosen = cell.measurements[0].selection
    if withheld_among(chosen.options):
        return None
    try:
        return chosen.maker if is_current(chosen.code, [chosen.problem]) else None
    except (PluginError, SettingError):  # An imported run may have a problem that we lack.
        return None


def trained_on(group: Group, subject: ReportData) -> str:
    """Its training difficulty in words, and the largest other that had a part if that is larger."""
    cell, ancestry = group.cell, subject.results_of(group).ancestry
    problem, run = problem_as_it_was(cell), cell.settings_at(next(iter(cell.runs)))

    def describe(difficulty: Difficulty) -> str:
        return difficulty.in_words(problem) if problem else f"size {show(difficulty.as_numbers)}"

    others: list[tuple[Difficulty, str]] = []
    for parent in ancestry.line(run)[1:]:
        others += [(Size(parent.train_sizes[-1]), " after training on")]
        others += [(Size(parent.val_data or 0), " from weights chosen on")]
    if group.evaluation.checkpoint == "best":
        others += [(Size(run.val_data or 0), " and chosen on")]
    objectives = [each.selection for each in cell.objectives]
    objectives += [choice.selection for choice in ancestry.choices(run)]
    others += [(each.difficulty, " with settings chosen on") for each in objectives]
    hardest, how = max([(Size(0), ""), *others], key=lambda pair: pair[0].largest)
    ends = [
        describe(Size(size)) for size in dict.fromkeys([run.train_sizes[0], run.train_sizes[-1]])
    ]
    number, _, unit = ends[0].partition(" ")
    own = " to ".join([number, ends[1]] if ends[1:] and ends[1].endswith(f" {unit}") else ends)
    own = describe(Span(1, run.train_data)) if isinstance(problem, PooledProblem) else own
    return f"{own}{how} {describe(hardest)}" if hardest.largest > run.train_sizes[-1] else own
