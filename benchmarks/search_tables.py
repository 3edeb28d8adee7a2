"""Train the two tables that `benchmarks.search` replays: `sums`, and `chess` on Lichess puzzles.

    python -m benchmarks.search_tables sums
    python -m benchmarks.search_tables chess    # needs `dtsweep data import FILE --name lichess`

A table has `names` [settings], `points` [points, settings], scaled from 0 to 1, and `scores`
[points, seeds, epochs], where NaN follows a divergence. `choices` [settings] counts the values of
each setting whose values have no order, and is 0 for the others. A score is the objective's
accuracy, plus a thousandth of the accuracy by position, which breaks ties as a search does.
"""

import argparse
import itertools
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from scipy.stats import qmc

from dtcore.config import Settings
from dtcore.data import Examples, Selection, Splits, generate, splits_for
from dtcore.evaluate import evaluate
from dtcore.problems import settings_for
from dtcore.train.loop import train_epochs
from dtsweep.search.space import Parameter
from dtsweep.store.catalog import Catalog

FOLDER = Path(__file__).parent / "tables"
POINTS, SEEDS = 100, 8
SHARED = {"width": 16, "clip": 1.0, "weight_decay": 0.1, "warmup_epochs": 0, "warmup_updates": 20}
BASE: dict[str, dict[str, Any]] = {
    "sums": {
        **{"problem": "prefix_sums", "train_data": 10, "max_iters": 6, "init_gain": 1.1},
        **{"fresh_examples": True, "train_examples": 640, "epochs": 12, "lr_milestones": (9,)},
    },
    "chess": {
        **{"problem": "chess", "data_source": "lichess", "train_examples": 2500},
        **{"max_iters": 2, "blocks": 1, "init_gain": 1.5, "epochs": 6, "lr_milestones": (4,)},
    },
}
SHARED_RANGES: dict[str, dict[str, Any]] = {
    "alpha": {"uniform": [0, 1]},
    "lr": {"log_uniform": [1e-3, 1e-1]},
    "optimizer": {"choice": ["adamw", "muon"]},
    "scheduler": {"choice": ["constant", "step", "cosine"]},
    "batch_size": {"int": [16, 64], "log": True},
}
RANGES = {
    "sums": SHARED_RANGES,
    "chess": SHARED_RANGES | {"train_data": {"int": [5_000, 100_000], "log": True}},
}
CHESS_OBJECTIVE = Selection(
    problem="chess", source="lichess", data=(100_000, 110_000), stream="search", count=500
)


def examples_for(settings: Settings) -> tuple[Splits, list[tuple[Examples, int]]]:
    """Return what the run trains on, and each test of its objective with its iterations."""
    if settings.problem == "chess":
        rows = Catalog(Path("data")).rows(CHESS_OBJECTIVE)
        return splits_for(settings, rows), [(CHESS_OBJECTIVE.examples(rows), 4)]
    tests = [(generate("prefix_sums", bits, 50, "search"), bits // 2) for bits in (16, 40, 100)]
    return splits_for(settings), tests


def scores_by_epoch(values: dict[str, Any]) -> list[float]:
    torch.set_num_threads(1)
    settings = settings_for(**values)
    splits, tests = examples_for(settings)
    scores = [np.nan] * settings.epochs
    for epoch, run in enumerate(train_epochs(settings, splits, "cpu")):
        if not run.diverged:
            network = run.network()
            curves = (evaluate(network, settings, test, n, first=n) for test, n in tests)
            scores[epoch] = fmean(c.accuracy[-1] + c.position_accuracy[-1] / 1000 for c in curves)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=list(BASE))
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()

    ranges = [Parameter.of(name, entry) for name, entry in RANGES[arguments.table].items()]
    choices = np.array([len(r.values) if r.distribution == "choice" else 0 for r in ranges])
    points = qmc.Halton(len(ranges), seed=0).random(POINTS)
    for column in np.flatnonzero(choices):  # A choice stands in the middle of its share of 0 to 1.
        count = choices[column]
        points[:, column] = (np.floor(points[:, column] * count) + 0.5) / count
    drawn = [{r.name: r.at(float(x)) for r, x in zip(ranges, row, strict=True)} for row in points]
    base = SHARED | BASE[arguments.table]
    runs = [base | values | {"seed": n} for values, n in itertools.product(drawn, range(SEEDS))]
    with ProcessPoolExecutor(arguments.workers) as pool:
        scores = np.array(list(pool.map(scores_by_epoch, runs)), dtype=np.float32)

    FOLDER.mkdir(exist_ok=True)
    np.savez_compressed(
        FOLDER / arguments.table,
        names=[parameter.name for parameter in ranges],
        points=points,
        choices=choices,
        scores=scores.reshape(POINTS, SEEDS, -1),
    )


if __name__ == "__main__":
    main()
