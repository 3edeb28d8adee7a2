"""Measure the regret of each search method against the epochs that it spends.

Searches are replayed over the stored epochs of `benchmarks.search_grid`, with dtsweep's own sampler
and pruning, one sample at a time. Each sample gets one of its point's seeds, at random, and a point
is worth its mean over all of them. Regret is the best point's worth less that of the complete
sample which looks best, in points. Until a sample is complete, it is the best point's whole worth.
"""

import itertools
import json
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.search_grid import AXES, EPOCHS, SEEDS, STORED
from dtsweep.plan.make_plan import plan_for
from dtsweep.search import pruning
from dtsweep.search.sampler import Tried, proposals
from dtsweep.search.studies import Study
from dtsweep.store.folders import Folders
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Sample

REPLAYS = 200
BUDGETS = [60, 120, 180, 360]
FOR_GOOD = "TPE, pruned for good"
METHODS = {
    "Random": "sampler: random, pruner: none",
    "TPE": "pruner: none",
    "Random, pruned": "sampler: random",
    "TPE, pruned": "",
    FOR_GOOD: "",
    "Random, pruned from epoch 1": "sampler: random, grace_epochs: 1",
}
STAND_INS = ("width", "max_iters", "batch_size", "warmup_updates")
"""Integer settings that stand for the index along each axis, so that TPE knows their order."""
FIRST_INDEX = 2


def study_for(options: str) -> Study:
    ranges = zip(STAND_INS, AXES.values(), strict=True)
    space = {name: {"int": [FIRST_INDEX, FIRST_INDEX + len(axis) - 1]} for name, axis in ranges}
    with tempfile.TemporaryDirectory() as name:
        (spec := Path(name, "spec.yaml")).write_text(
            f"base: {{problem: prefix_sums, epochs: {EPOCHS}, warmup_epochs: 0}}\n"
            f"search: {{space: {space}, samples: 100, objective: {{data: 64}}, {options}}}"
        )
        return plan_for(str(spec), (), None, (), Folders(*[Path(name)] * 3)).studies[0]


Run = list[Score]
Grid = dict[tuple[int, ...], list[Run]]


def stored_grid() -> Grid:
    places = itertools.product(*(range(len(axis)) for axis in AXES.values()))
    runs = (
        [Score(mean, by_position, mean) for _, by_position, mean in run]
        for run in json.loads(STORED.read_bytes())
    )
    return {place: list(itertools.islice(runs, SEEDS)) for place in places}


def worth(seeds: list[Run]) -> float:
    return fmean(run[-1].accuracy if len(run) == EPOCHS else 0 for run in seeds)


def replay(study: Study, grid: Grid, seed: int, *, second_chances: bool) -> list[float]:
    """Return the worth of the sample that the search would choose within each budget."""
    study = replace(study, search=study.search.model_copy(update={"seed": seed}))
    rungs, reduction = study.rungs(EPOCHS), study.search.reduction
    seed_of_sample = np.random.default_rng(seed).integers(SEEDS, size=len(grid))
    tried: list[Tried] = []
    points: list[list[Run]] = []
    spent = 0
    by_budget = dict.fromkeys(BUDGETS, 0.0)
    while spent < BUDGETS[-1] and len(tried) < len(grid):
        samples = [sample for _, sample in tried]
        unpruned = pruning.second_chances(samples, reduction) if second_chances else []
        number = unpruned[0] if unpruned else len(tried)
        if not unpruned:
            earlier = [drawn for drawn, _ in tried]
            drawn = next(drawn for drawn in proposals(study, tried, number) if drawn not in earlier)
            points.append(grid[tuple(drawn[name] - FIRST_INDEX for name in STAND_INS)])
            tried.append(Tried(drawn, Sample(study="", number=number, parameters=STAND_INS)))
        values, before = tried[number]
        run = points[number][seed_of_sample[number]]
        others = [sample for sample in samples if sample is not before]
        after = _trained(before, run, rungs, others, reduction)
        tried[number] = Tried(values, after)
        done = len(run) + 1 if after.state == "diverged" else max(after.scores)
        spent += done - max(before.scores, default=0)
        complete = [sample for _, sample in tried if sample.state == "complete"]
        if best := max(complete, key=lambda sample: sample.scores[EPOCHS], default=None):
            by_budget |= {most: worth(points[best.number]) for most in BUDGETS if spent <= most}
    return list(by_budget.values())


def _trained(
    sample: Sample, run: Run, rungs: Sequence[int], others: list[Sample], reduction: int
) -> Sample:
    """Return the sample after it has trained until it is pruned, diverges or is complete."""
    sample = replace(sample, scores=dict(sample.scores))
    for epochs in (rung for rung in (*rungs, EPOCHS) if rung not in sample.scores):
        if epochs > len(run):
            return replace(sample, state="diverged")
        sample.scores[epochs] = run[epochs - 1]
        rivals = [other.scores[epochs] for other in others if epochs in other.scores]
        if epochs < EPOCHS and not pruning.survives(run[epochs - 1], rivals, reduction):
            return replace(sample, state="pruned")
    return replace(sample, state="complete")


def regrets(name: str, options: str) -> str:
    """Return the mean regret within each budget, with its standard error."""
    study, grid = study_for(options), stored_grid()
    worths = [replay(study, grid, seed, second_chances=name != FOR_GOOD) for seed in range(REPLAYS)]
    lost = 100 * (max(map(worth, grid.values())) - np.array(worths))
    columns = zip(lost.mean(axis=0), lost.std(axis=0, ddof=1) / REPLAYS**0.5, strict=True)
    return " | ".join(f"{mean:.1f} ± {error:.1f}" for mean, error in columns)


def main() -> None:
    """Each argument is another method, as the keys of a `search` section."""
    methods = {options: options for options in sys.argv[1:]} or METHODS
    points = stored_grid().values()
    finals = [[worth([run]) for run in seeds] for seeds in points]
    noise = np.sqrt(np.var(finals, axis=1, ddof=1).mean())
    print(f"The best point has {max(map(worth, points)):.1%}. Seeds deviate by {noise:.1%}.")
    print("| Epochs spent |", " | ".join(map(str, BUDGETS)), "|")
    with ProcessPoolExecutor() as pool:
        rows = pool.map(regrets, methods, methods.values())
        for name, row in zip(methods, rows, strict=True):
            print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
