"""A cell's problem. A report can be written where a user's class is absent, or has been edited."""

from dtcore.plugins.classes import PluginError, all_sources
from dtcore.plugins.sources import fingerprint
from dtcore.problems import Problem, problem_of
from dtsweep.store.records import Cell


def problem_as_it_was(cell: Cell) -> Problem | None:
    chosen = cell.measurements[0].selection
    try:
        return (
            problem_of(chosen)
            if fingerprint(all_sources([chosen.problem])) == chosen.code
            else None
        )
    except PluginError:
        return None


def trained_on(cell: Cell) -> str:
    """Its training difficulty in words."""
    problem, sizes = problem_as_it_was(cell), cell.settings.train_sizes
    ends = dict.fromkeys([sizes[0], sizes[-1]])
    return " to ".join(problem.describe(size) if problem else f"size {size}" for size in ends)
