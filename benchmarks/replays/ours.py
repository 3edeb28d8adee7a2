"""dtsweep's own sampler and allocation, under their defaults, with a table in place of workers."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchmarks.replays.table import Table
from dtsweep.plan.make_plan import plan_for
from dtsweep.search.allocation import Allocation
from dtsweep.search.sampler import Sampler, Tried
from dtsweep.search.studies import Study
from dtsweep.spec.schema import Budget
from dtsweep.store.folders import Folders
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Sample


def search(file: Path, replay: int, budgets: Sequence[int]) -> list[int | None]:
    """A search plans by its budget, so each budget gets a search of its own."""
    return [_winner(Table(file, replay), trainings) for trainings in budgets]


def _winner(table: Table, trainings: int) -> int | None:
    study = _study(tuple(table.choices), table.epochs)
    budget = Budget.model_construct(epochs=trainings * table.epochs)
    changes = {"seed": table.replay, "budget": budget}
    # The table has only so many seeds. Its held-out half scores the winner, as it does the rivals'.
    seeds = study.seeds._replace(spare=study.seeds.spare[: table.seeds - 1], winner=())
    study = replace(study, search=study.search.model_copy(update=changes), seeds=seeds)
    allocation, stops = Allocation(study), study.stops(study.template.settings)
    sampler, drawn, points = Sampler(study), list[dict[str, float]](), list[int]()
    while step := allocation.next_step():
        number = step.number
        if number not in allocation.samples:
            tried = [Tried(values, allocation.samples[n]) for n, values in enumerate(drawn)]
            values = next(sampler.proposals(tried, number))
            if (point := table.take_nearest([values[name] for name in study.space.ranges])) is None:
                allocation.space_is_used_up = True
                continue
            drawn.append(values)
            points.append(point)
            allocation.add(Sample(study="", number=number, parameters=tuple(values)), stops)
        curves = table.curves[points[number]]
        if step.seed is None:
            _train(allocation, number, curves[0].tolist())
        else:
            final = float(curves[1 + seeds.spare.index(step.seed), -1])
            allocation.record_seed(
                number, step.seed, Score(table.worst if math.isnan(final) else final, 0)
            )
    assert allocation.epochs_spent <= trainings * table.epochs
    return next((points[winner.number] for winner in allocation.winners()), None)


def _train(allocation: Allocation, number: int, curve: list[float]) -> None:
    """Train the sample until it is pruned, diverges or is complete."""
    done = allocation.samples[number].epochs_done
    for stop in (stop for stop in allocation.stops[number] if stop > done):
        if diverged := [n for n in range(stop) if math.isnan(curve[n])]:
            lost = diverged[0] + 1 - allocation.samples[number].epochs_done
            allocation.update(number, state="diverged", unscored_epochs=lost)
            return
        if not allocation.record_score(number, stop, Score(curve[stop - 1], 0)):
            return


@cache
def _study(choices: tuple[int, ...], epochs: int) -> Study:
    """Plan a search over one variable for each of the table's settings."""
    names = [f"x{index}" for index in range(len(choices))]
    ranges = ({"choice": [*range(count)]} if count else {"uniform": [0, 1]} for count in choices)
    text = f"""
        variables: {dict.fromkeys(names, 0)}
        base:
          problem: prefix_sums
          epochs: {epochs}
          warmup_epochs: 0
          lr: '= 1 + {" + ".join(names)}'
        search:
          space: {dict(zip(names, ranges, strict=True))}
          budget: {{epochs: {100 * epochs}}}
          objective: {{data: 64}}
    """
    with tempfile.TemporaryDirectory() as folder:
        (spec := Path(folder, "spec.yaml")).write_text(text)
        return plan_for(str(spec), (), None, (), Folders(*[Path(folder)] * 3)).studies[0]
