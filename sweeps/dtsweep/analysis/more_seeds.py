"""`seeds: {start, most}`: doubling the seeds of the cells whose comparisons are undecided.

Every call replays the doublings from the start, and each decision sees only the seeds that it had
then. So the result depends neither on interruptions nor on other runs that the store holds.
"""

from dataclasses import replace

from dtsweep.analysis.headline import headline
from dtsweep.analysis.results import Results
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Cell, Sweep


def with_current_seeds(with_all_seeds: Sweep, start: int, store: Store) -> Sweep:
    """Cut the sweep's seeds to the first round that is unfinished, or else to the last round."""
    counts = [start] * len(with_all_seeds.cells)
    while True:
        cells = tuple(map(_with_seeds, with_all_seeds.cells, counts))
        sweep = replace(with_all_seeds, cells=cells)
        results = Results(sweep, store)
        if not all(trial.done for trial in results.trials):
            return replace(sweep, growing=True)
        undecided = _undecided_cells(results)
        by_cell = zip(results.sweep.cells, with_all_seeds.cells, counts, strict=True)
        doubled = [
            min(2 * count, len(full.runs)) if id(cell) in undecided else count
            for cell, full, count in by_cell
        ]
        if doubled == counts:
            return sweep
        counts = doubled


def _with_seeds(cell: Cell, count: int) -> Cell:
    return replace(cell, runs=dict(list(cell.runs.items())[:count]))


def _undecided_cells(results: Results) -> set[int]:
    """Return the `id()` of each cell that is in an undecided comparison on the headline test.

    Cells that do not have that test are judged on the headline of the remaining tests.
    """
    undecided: set[int] = set()
    tests = [results.comparison_set(name) for name in reversed(results.panels)]
    while test := headline(tests):
        best, *others = test.ranking
        for row in [*test.rows, *(test.between(best, second) for second in others[:1])]:
            if row.verdict == "undecided" and not row.needs_examples:
                undecided |= {id(row.group.cell), id(row.other.cell)}
        judged = {id(group.cell) for group in test.groups}
        tests = [t for t in tests if any(id(group.cell) not in judged for group in t.groups)]
    return undecided
