"""Replay dtsweep's search and its rivals on tables of training curves, and compare their winners.

    python -m benchmarks.search                  # the tables in benchmarks/tables
    python -m benchmarks.search --json TABLE.npz...

A budget is in trainings, which are as many epochs as one whole run has. `rank` is the geometric
mean, over replays, of the winner's place by its true worth, and `regret` is the mean of how much
less than the best point it is worth. Syne Tune takes part if it is installed.
"""

import argparse
import json
import math
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.replays import ours, rivals
from benchmarks.replays.table import Table

TABLES = Path(__file__).parent / "tables"
METHODS: dict[str, Callable[[Path, int, Sequence[int]], list[int | None]]] = {
    "dtsweep": ours.search,
    "optuna_tpe_hyperband": partial(rivals.search, rivals.tpe_with_hyperband),
    "optuna_tpe_halving": partial(rivals.search, rivals.tpe_with_halving),
    "optuna_gp": partial(rivals.search, rivals.gaussian_process),
    "syne_tune": partial(rivals.search, rivals.syne_tune),
}


def replay(method: str, file: Path, budgets: Sequence[int], number: int) -> list[list[float]]:
    """Return the ranks of the winners, and their regrets."""
    torch.set_num_threads(1)
    with warnings.catch_warnings(action="ignore"):
        table, chosen = Table(file, number), METHODS[method](file, number, budgets)
    return [[*map(table.rank, chosen)], [*map(table.regret, chosen)]]


def summary(replays: Sequence[list[list[float]]]) -> dict[str, Any]:
    ranks, regrets = np.array(replays).transpose(1, 0, 2)
    return {
        "rank": np.exp(np.log(ranks).mean(axis=0)).round(2).tolist(),
        "regret": regrets.mean(axis=0).round(5).tolist(),
        "regret_error": (regrets.std(axis=0) / math.sqrt(max(1, len(replays) - 1)))
        .round(5)
        .tolist(),
        "replays": len(replays),
    }


def main() -> None:
    installed = [name for name in METHODS if name != "syne_tune" or find_spec(name)]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", nargs="*", type=Path, default=sorted(TABLES.glob("*.npz")))
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=installed)
    parser.add_argument("--trainings", nargs="+", type=int, default=[5, 10, 20, 40])
    parser.add_argument("--replays", type=int, default=20)
    arguments = parser.parse_args()

    budgets = sorted(arguments.trainings)
    if not arguments.json:
        print("| Table | Method |", " | ".join(f"Rank and regret at {n}" for n in budgets), "|")
    with ProcessPoolExecutor() as pool:
        for file in arguments.tables:
            for method in arguments.methods:
                found = summary(
                    [*pool.map(partial(replay, method, file, budgets), range(arguments.replays))]
                )
                if arguments.json:
                    line = json.dumps(
                        {"table": file.stem, "method": method, "trainings": budgets} | found
                    )
                else:
                    columns = zip(
                        found["rank"], found["regret"], found["regret_error"], strict=True
                    )
                    entries = (
                        f"{rank:.1f}, {regret:.4f} ± {error:.4f}" for rank, regret, error in columns
                    )
                    line = f"| {file.stem} | {method} | {' | '.join(entries)} |"
                print(line, flush=True)


if __name__ == "__main__":
    main()
