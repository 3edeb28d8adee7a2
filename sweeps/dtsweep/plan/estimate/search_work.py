"""The work that a search is expected to do: its own allocation, played out on random scores."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dtsweep.plan.estimate.work import Work
from dtsweep.search.conclusion import allocation_of
from dtsweep.search.studies import Study
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Candidate

DRAWS_FOR_A_SAMPLE = 20


class ExpectedSearch(NamedTuple):
    samples_to_draw: int
    work: list[Work]


def expected_search(study: Study, stored: Sequence[Candidate]) -> ExpectedSearch:
    """Play the study to its end. A budget in hours is left out, since it sets the time itself."""
    draws, resources, work = random.Random(0), study.blueprint.resources, list[Work]()
    allocation = allocation_of(study, stored)
    if allocation.is_over or (study.hours and not study.samples):
        return ExpectedSearch(0, [])
    cells = {cell.sample.number: cell for cell in stored}

    def random_score(cell: Candidate) -> Score:
        return Score(draws.random(), 0, cost=cell.net.parameters if cell.sample.cost else None)

    for number, cell in cells.items():  # The plan already counts the jobs that were cut off.
        outcomes = dict.fromkeys(cell.sample.more_seeds, random_score(cell))
        allocation.update(number, more_seeds=outcomes)
        if cell.sample.state == "running":
            allocation.record_score(number, cell.settings.epochs, random_score(cell))

    while step := allocation.next_step():
        if step.number not in cells:
            if not (drawn := _random_sample(study, step.number, draws)):
                allocation.space_is_used_up = True
                continue
            cells[step.number] = drawn
            allocation.add(drawn.sample, study.stops(drawn.settings))
        cell, done = cells[step.number], allocation.samples[step.number].epochs_done
        whole_run = Work(cell.settings, resources, cell.settings.epochs, cell.objectives)
        if step.seed is not None:
            allocation.record_seed(step.number, step.seed, random_score(cell))
            work.append(whole_run)
            continue
        stops = [stop for stop in allocation.stops[step.number] if stop > done]
        tests = 1
        while allocation.record_score(step.number, stops[tests - 1], random_score(cell)):
            tests += 1
        seeds = cell.sample.seeds
        work.append(
            replace(whole_run, epochs=seeds * (stops[tests - 1] - done), repeats=seeds * tests)
        )

    for sample in allocation.winners():
        winner = study.winner(cells[sample.number], allocation.winner_seeds())
        run = Work(winner.settings, resources, winner.settings.epochs, winner.measurements)
        work += [run] * len(winner.runs)
    return ExpectedSearch(len(cells) - len(stored), work)


def _random_sample(study: Study, number: int, draws: random.Random) -> Candidate | None:
    for _ in range(DRAWS_FOR_A_SAMPLE):
        values = study.space.draw(lambda parameter: parameter.at(draws.random()))
        if not study.refusal(values):
            return study.sample(number, values)
    return None
