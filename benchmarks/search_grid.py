"""Train the grid that `benchmarks.search` replays, and store its objective after every epoch."""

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
from dtcore.train import train_epochs

STORED = Path(__file__).with_suffix(".json")
EPOCHS = 18
BASE: dict[str, Any] = {
    **{"train_data": 12, "fresh_examples": True, "train_examples": 600, "batch_size": 20},
    **{"width": 16, "init_gain": 1.2, "label_smoothing": 0.18, "optimizer": "muon"},
    **{"scheduler": "cosine", "warmup_epochs": 0, "warmup_updates": 30, "epochs": EPOCHS},
}
AXES: dict[str, list[float]] = {
    "lr": [3e-3, 1e-2, 3e-2, 1e-1],
    "weight_decay": [0.01, 0.1, 0.5],
    "alpha": [0, 0.5, 1],
    "max_iters": [4, 7, 10],
}
SIZES, EXAMPLES = (16, 32, 64), 60


def scores(values: tuple[float, ...]) -> list[list[float]]:
    """For each epoch until it diverges: the final, the per-position and the mean accuracy."""
    torch.set_num_threads(1)
    settings = settings_for("prefix_sums", **BASE, **dict(zip(AXES, values, strict=True)))
    tests = {size: generate("prefix_sums", size, EXAMPLES, "search") for size in SIZES}
    found = []
    for run in train_epochs(settings, splits_for(settings), "cpu"):
        if run.diverged:
            break
        curves = [evaluate(run.network(), settings, each, n // 2) for n, each in tests.items()]
        parts = [(c.accuracy[-1], c.position_accuracy[-1], fmean(c.accuracy)) for c in curves]
        found.append([round(fmean(column), 4) for column in zip(*parts, strict=True)])
    return found


def main() -> None:
    with ProcessPoolExecutor() as pool:
        rows = pool.map(scores, itertools.product(*AXES.values()))
        lines = (json.dumps(row, separators=(",", ":")) for row in rows)
        STORED.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
