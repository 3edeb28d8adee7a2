"""Marking the name of an evaluation that had to be scored on examples which its runs have met."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dtsweep.seen.unseen import STRAYS
from dtsweep.store.records import Cell, Evaluation
from dtsweep.store.status import Trial

ByCell = list[tuple[Cell, list[Trial]]]


def with_honest_names(by_cell: ByCell) -> ByCell:
    """Only the results can tell, since fresh examples are not known until they are drawn."""
    shares: dict[str, list[float]] = defaultdict(list)
    for cell, trials in by_cell:
        for test in filter(promises_unseen, cell.evaluations):
            results = (trial.measured[test.name] for trial in trials if test.name in trial.measured)
            shares[test.name] += [each.seen_and_scored for each in results]
    marked = {name: marked_name(name, own) for name, own in shares.items()}
    names = {name: new for name, new in marked.items() if new != name}
    return [_renamed(cell, trials, names) for cell, trials in by_cell] if names else by_cell


def promises_unseen(test: Evaluation) -> bool:
    """A test of validation examples says so in its name, and `allow_overlap` is asked for."""
    return test.repeats == "left out" and test.selection.stream != "validation"


def marked_name(name: str, shares: Sequence[float]) -> str:
    """`shares` are those of each result's scored examples that its run has met."""
    if max(shares, default=0) <= STRAYS:
        return name
    return f"{name} ({'training' if min(shares) > 0.5 else 'partly training'} examples)"


def _renamed(cell: Cell, trials: list[Trial], names: dict[str, str]) -> tuple[Cell, list[Trial]]:
    tests = tuple(replace(each, name=names.get(each.name, each.name)) for each in cell.evaluations)
    cell = replace(cell, evaluations=tests)
    return cell, [
        replace(trial, cell=cell, measured={names.get(n, n): m for n, m in trial.measured.items()})
        for trial in trials
    ]
