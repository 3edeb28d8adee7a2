"""Adding "(training examples)" to the name of a test that had to be scored on such examples."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dtsweep.seen.unseen import STRAY_SHARE
from dtsweep.store.measurements import Evaluation
from dtsweep.store.status import Trial
from dtsweep.store.sweep_records import Cell

ByCell = list[tuple[Cell, list[Trial]]]


def with_overlap_in_names(by_cell: ByCell) -> ByCell:
    """Rename tests by their results, as fresh training examples are not known ahead of training."""
    shares: dict[str, list[float]] = defaultdict(list)
    for cell, trials in by_cell:
        for test in filter(promises_unseen, cell.evaluations):
            results = (trial.measured[test.name] for trial in trials if test.name in trial.measured)
            shares[test.name] += [result.seen_and_scored for result in results]
    names = {name: new for name in shares if (new := name_with_overlap(name, shares[name])) != name}
    return [_renamed(cell, trials, names) for cell, trials in by_cell] if names else by_cell


def promises_unseen(test: Evaluation) -> bool:
    """Whether a reader expects unseen examples: not under `allow_overlap`, or in validation."""
    return test.repeats == "left out" and test.selection.stream != "validation"


def name_with_overlap(name: str, shares: Sequence[float]) -> str:
    """Mark the name, given the share of scored examples that each run was trained or chosen on."""
    if max(shares, default=0) <= STRAY_SHARE:
        return name
    return f"{name} ({'training' if min(shares) > 0.5 else 'partly training'} examples)"


def _renamed(cell: Cell, trials: list[Trial], names: dict[str, str]) -> tuple[Cell, list[Trial]]:
    tests = tuple(replace(test, name=names.get(test.name, test.name)) for test in cell.evaluations)
    cell = replace(cell, evaluations=tests)
    return cell, [
        replace(trial, cell=cell, measured={names.get(n, n): r for n, r in trial.measured.items()})
        for trial in trials
    ]
