"""`seeds: {start, most}`: doubling the seeds of the cells whose comparisons are still open.

The decisions are made again from the first look every time, and each sees only the seeds that it
had. So the result depends neither on interruptions nor on other runs that the store holds.
"""

from dataclasses import replace

from dtsweep.analysis.tables import Results
from dtsweep.store.records import Cell, Sweep
from dtsweep.store.store import Store


def at_next_look(whole: Sweep, start: int, store: Store) -> Sweep:
    """The sweep at its first look that is not finished, or at its end. `whole` has every seed."""
    counts = [start] * len(whole.cells)
    while True:
        cells = tuple(map(_with_seeds, whole.cells, counts))
        results = Results(replace(whole, cells=cells, growing=True), store)
        if not all(trial.done for trial in results.trials):
            return results.sweep
        undecided = _undecided(results)
        doubled = [
            min(2 * count, len(full.runs)) if id(cell) in undecided else count
            for cell, full, count in zip(cells, whole.cells, counts, strict=True)
        ]
        if doubled == counts:
            return replace(whole, cells=cells)
        counts = doubled


def _with_seeds(cell: Cell, count: int) -> Cell:
    return replace(cell, runs=dict(list(cell.runs.items())[:count]))


def _undecided(results: Results) -> set[int]:
    """The identities of the cells in an open comparison on their last evaluation."""
    found: set[int] = set()
    for name in {cell.evaluations[-1].name for cell in results.sweep.cells}:
        contest = results.contest(name)
        rows, (best, *others) = list(contest.rows), contest.ranking
        if others and (others[0].mean < best.mean or best.sd or others[0].sd):
            rows.append(contest.between(best, others[0]))
        found |= {id(g.cell) for row in rows if not row.is_settled for g in (row.group, row.other)}
    return found
