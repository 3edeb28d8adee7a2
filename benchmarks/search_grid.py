"""Train the grid that `benchmarks.search` replays, and store its objective after every epoch.

No default of the search was chosen on this grid. To keep that true, choose none on it.
"""

import itertools
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from dtcore.data import generate, splits_for
from dtcore.evaluate import evaluate
from dtcore.problems import settings_for
from dtcore.train.loop import train_epochs

STORED = Path(__file__).with_suffix(".json")
EPOCHS, SEEDS = 18, 3
BASE: dict[str, Any] = {
    **{"train_data": 10, "fresh_examples": True, "train_examples": 500, "batch_size": 20},
    **{"width": 16, "optimizer": "muon", "weight_decay": 0.2, "alpha": 0.5, "clip": 1.0},
    **{"scheduler": "cosine", "warmup_epochs": 0, "warmup_updates": 30, "epochs": EPOCHS},
}
AXES: dict[str, list[float]] = {
    "lr": [5e-3, 1.5e-2, 5e-2, 1.5e-1],
    "init_gain": [0.8, 1.1, 1.5],
    "label_smoothing": [0, 0.1, 0.3],
    "max_iters": [3, 6, 9],
}
SIZES, EXAMPLES = (16, 32, 64), 60


def scores(values: tuple[float, ...]) -> list[list[float]]:
    """Return the final, per-position and mean accuracy after each epoch, until any divergence."""
    torch.set_num_threads(1)
    drawn = dict(zip((*AXES, "seed"), values, strict=True))
    settings = settings_for("prefix_sums", **BASE, **drawn)
    tests = {size: generate("prefix_sums", size, EXAMPLES, "search") for size in SIZES}
    by_epoch = []
    for run in train_epochs(settings, splits_for(settings), "cpu"):
        if run.diverged:
            break
        curves = [evaluate(run.network(), settings, test, n // 2) for n, test in tests.items()]
        by_size = [(c.accuracy[-1], c.position_accuracy[-1], fmean(c.accuracy)) for c in curves]
        by_epoch.append([round(fmean(column), 4) for column in zip(*by_size, strict=True)])
    return by_epoch


def main() -> None:
    with ProcessPoolExecutor() as pool:
        rows = pool.map(scores, itertools.product(*AXES.values(), range(SEEDS)))
        lines = (json.dumps(row, separators=(",", ":")) for row in rows)
        STORED.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
