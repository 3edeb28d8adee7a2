"""`seeds: {start, most}`: doubling the seeds of the cells whose comparisons are still open.

The decisions are made again from the first look every time, and each sees only the seeds that it
had. So the result depends neither on interruptions nor on other runs that the store holds.
"""

from dataclasses import replace

from dtsweep.analysis.headline import headline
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
            return replace(whole, cells=cells, growing=True)
        undecided = _undecided(results)
        doubled = [
            min(2 * count, len(full.runs)) if id(cell) in undecided else count
            for cell, full, count in zip(results.sweep.cells, whole.cells, counts, strict=True)
        ]
        if doubled == counts:
            return replace(whole, cells=cells)
        counts = doubled


def _with_seeds(cell: Cell, count: int) -> Cell:
    return replace(cell, runs=dict(list(cell.runs.items())[:count]))


def _undecided(results: Results) -> set[int]:
    """The identities of the cells that are in an open comparison on the headline.

    Cells that do not have that evaluation go by the headline of those that they have.
    """
    found: set[int] = set()
    contests = [results.contest(name) for name in reversed(results.panels)]
    while contest := headline(contests):
        rows, (best, *others) = list(contest.rows), contest.ranking
        rows += [contest.between(best, others[0])] if others else []
        is_open = (row for row in rows if row.verdict == "undecided" and not row.needs_examples)
        found |= {id(group.cell) for row in is_open for group in (row.group, row.other)}
        judged = {id(group.cell) for group in contest.groups}
        contests = [c for c in contests if any(id(g.cell) not in judged for g in c.groups)]
    return found
