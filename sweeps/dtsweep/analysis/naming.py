"""Marking the name of an evaluation that had to be scored on examples which its runs have met."""

from collections import defaultdict
from dataclasses import replace

from dtsweep.seen.unseen import STRAYS
from dtsweep.store.records import Cell
from dtsweep.store.status import Trial

ByCell = list[tuple[Cell, list[Trial]]]


def with_honest_names(by_cell: ByCell) -> ByCell:
    """Only the results can tell, since fresh examples are not known until they are drawn."""
    shares: dict[str, list[float]] = defaultdict(list)
    for cell, trials in by_cell:
        for test in (each for each in cell.evaluations if each.repeats == "left out"):
            if test.selection.stream != "validation":  # Its name says so already.
                results = (t.measured[test.name] for t in trials if test.name in t.measured)
                shares[test.name] += [each.seen_and_scored for each in results]
    names = {
        name: f"{name} ({'training' if min(own) > 0.5 else 'partly training'} examples)"
        for name, own in shares.items()
        if max(own, default=0) > STRAYS
    }
    return [_renamed(cell, trials, names) for cell, trials in by_cell] if names else by_cell


def _renamed(cell: Cell, trials: list[Trial], names: dict[str, str]) -> tuple[Cell, list[Trial]]:
    tests = tuple(replace(each, name=names.get(each.name, each.name)) for each in cell.evaluations)
    cell = replace(cell, evaluations=tests)
    return cell, [
        replace(trial, cell=cell, measured={names.get(n, n): m for n, m in trial.measured.items()})
        for trial in trials
    ]
