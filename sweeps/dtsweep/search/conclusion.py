"""Ending a study: the cells that test its winners on seeds that chose nothing."""

from collections.abc import Sequence

from dtsweep.search.allocation import Allocation
from dtsweep.search.budgets import Budget
from dtsweep.search.clock import Clock
from dtsweep.search.studies import Study
from dtsweep.store.sweep_records import Candidate, Finalist


def allocation_of(
    study: Study, cells: Sequence[Candidate], budget: Budget | None = None
) -> Allocation:
    allocation = Allocation(study, budget)
    for cell in cells:
        allocation.add(cell.sample, study.stops(cell.settings))
    return allocation


def finalists_of(
    allocation: Allocation, cells: Sequence[Candidate], clock: Clock | None
) -> list[Finalist] | None:
    """Return the study's winners, or None if it has more to do. There are none if none finished."""
    study = allocation.study
    if not (allocation.is_over or (clock and clock.has_ended(study.id))):
        return None
    if not (winners := allocation.winners()):
        return []
    seeds = allocation.winner_seeds()
    if clock:
        seeds = clock.end(study.id, seeds)
    by_number = {cell.sample.number: cell for cell in cells}
    return [study.winner(by_number[sample.number], seeds) for sample in winners]
