"""Whether a search earns its keep: the regret of each method against the epochs that it spends.

Searches are replayed over the stored epochs of `benchmarks.search_grid`, with dtsweep's own sampler
and pruning, one sample at a time. Regret is the grid's best objective less that of the best sample
which the search has completed, in points. Until it has one, that is all of it. The objective's
metric is `mean`, because a third of the grid ends at 100%, which any search finds at once.
"""

import itertools
import json
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.search_grid import AXES, EPOCHS, STORED
from dtsweep.plan import plan_for
from dtsweep.scores import Score
from dtsweep.search import pruning
from dtsweep.search.sampler import Tried, proposals
from dtsweep.search.studies import Study
from dtsweep.store.folders import Folders
from dtsweep.store.records import Sample

REPLAYS = 200
BUDGETS = [60, 120, 180, 360]
METHODS = {
    "Random": "sampler: random, pruner: none",
    "TPE": "pruner: none",
    "Random, pruned": "sampler: random",
    "TPE, pruned": "",
    "Random, pruned from epoch 1": "sampler: random, grace_epochs: 1",
}
PLACES = ("width", "max_iters", "batch_size", "warmup_updates")
"""Whole-number settings that stand for the place along each axis, so that TPE knows their order."""
FIRST_PLACE = 2


def study_for(options: str) -> Study:
    ranges = zip(PLACES, AXES.values(), strict=True)
    space = {name: {"int": [FIRST_PLACE, FIRST_PLACE + len(axis) - 1]} for name, axis in ranges}
    with tempfile.TemporaryDirectory() as name:
        (spec := Path(name, "spec.yaml")).write_text(
            f"base: {{problem: prefix_sums, epochs: {EPOCHS}, warmup_epochs: 0}}\n"
            f"search: {{space: {space}, samples: 100, objective: {{data: 64}}, {options}}}"
        )
        return plan_for(str(spec), (), None, (), Folders(*[Path(name)] * 3)).studies[0]


def stored_grid() -> dict[tuple[int, ...], list[Score]]:
    places = itertools.product(*(range(len(axis)) for axis in AXES.values()))
    runs = (
        [Score(mean, by_position, mean) for _, by_position, mean in run]
        for run in json.loads(STORED.read_bytes())
    )
    return dict(zip(places, runs, strict=True))


def replay(study: Study, grid: dict[tuple[int, ...], list[Score]], seed: int) -> list[float]:
    """The objective of the best complete sample within each budget."""
    study = replace(study, search=study.search.model_copy(update={"seed": seed}))
    tried: list[Tried] = []
    spent, found, rungs = 0, [0.0] * len(BUDGETS), study.rungs(EPOCHS)
    while spent < BUDGETS[-1] and len(tried) < len(grid):
        had = [each.drawn for each in tried]
        drawn = next(each for each in proposals(study, tried, len(tried)) if each not in had)
        run = grid[tuple(drawn[name] - FIRST_PLACE for name in PLACES)]
        sample = _judged(run, rungs, [each.sample for each in tried], study.search.reduction)
        tried.append(Tried(drawn, sample))
        spent += len(run) + 1 if sample.state == "diverged" else max(sample.scores)
        reached = run[-1].accuracy if sample.state == "complete" else 0
        found = [max(f, reached * (spent <= most)) for f, most in zip(found, BUDGETS, strict=True)]
    return found


def _judged(run: list[Score], rungs: Sequence[int], others: list[Sample], reduction: int) -> Sample:
    sample = Sample(study="", number=len(others), parameters=PLACES)
    for epochs in (*rungs, EPOCHS):
        if epochs > len(run):
            return replace(sample, state="diverged")
        sample.scores[epochs] = run[epochs - 1]
        rivals = [each.scores[epochs] for each in others if epochs in each.scores]
        if epochs < EPOCHS and not pruning.survives(run[epochs - 1], rivals, reduction):
            return replace(sample, state="pruned")
    return replace(sample, state="complete")


def regrets(options: str, replays: int) -> str:
    """The mean regret within each budget, with its standard error."""
    study, grid = study_for(options), stored_grid()
    best = max(run[-1].accuracy for run in grid.values() if len(run) == EPOCHS)
    lost = 100 * (best - np.array([replay(study, grid, seed) for seed in range(replays)]))
    columns = zip(lost.mean(axis=0), lost.std(axis=0, ddof=1) / replays**0.5, strict=True)
    return " | ".join(f"{mean:.1f} ± {error:.1f}" for mean, error in columns)


def main() -> None:
    """Each argument is another method, as the keys of a `search` section."""
    methods = {options: options for options in sys.argv[1:]} or METHODS
    print("| Epochs spent |", " | ".join(map(str, BUDGETS)), "|")
    with ProcessPoolExecutor() as pool:
        rows = pool.map(partial(regrets, replays=REPLAYS), methods.values())
        for name, row in zip(methods, rows, strict=True):
            print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
