"""`workers: 2` beside one worker, on chess at width 128, as `dtsweep run` records their epochs.

The puzzles are made up, and are imported from a file in the official layout.
"""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import yaml

from benchmarks.commands import run_module
from benchmarks.races import examples_for
from dtcore.problems import settings_for
from dtsweep.datasets.easy_to_hard import write_layout
from dtsweep.store.catalog import Content
from dtsweep.store.store import Store

PUZZLES, ROUNDS = 480, 3
BASE = {"problem": "chess", "data_source": "official", "train_data": PUZZLES, "width": 128}
BASE |= {"batch_size": 64, "epochs": 3, "warmup_epochs": 0, "lr_milestones": [], "lr": 1e-3}
WAYS = {"one worker": {}, "one worker with two threads": {"cpu": 2}, "two workers": {"workers": 2}}


def import_puzzles(folder: Path) -> None:
    rows = np.array(examples_for(settings_for("chess"), 8, PUZZLES + 10).rows)
    rows[:, [12, 28]] = 1, 0  # Every move is from a square with a pawn to an empty one.
    (folder / "files").mkdir()
    write_layout(Content("chess", rows), folder / "files")
    run_module("dtsweep", "data", "import", "files", "--name", "official", cwd=folder)


def main() -> None:
    seconds: dict[str, list[float]] = {name: [] for name in WAYS}
    with tempfile.TemporaryDirectory() as temporary:
        import_puzzles(folder := Path(temporary))
        for turn in range(ROUNDS):
            for name, resources in WAYS.items():
                test = {"data": [PUZZLES, PUZZLES + 10], "iterations": 1}
                spec = {"base": BASE, "resources": resources | {"gpu": 0}, "evaluate": test}
                (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
                results = folder / f"{name} {turn}"
                usage = run_module(
                    "dtsweep", "run", "spec.yaml", f"--results={results}", cwd=folder
                )
                (record,) = filter(None, (run.record() for run in Store(results).runs()))
                seconds[name].append(record.seconds)
                loss = record.history[-1].loss
                print(
                    f"{name}: {record.seconds:.1f} s of {usage.seconds:.1f}, loss {loss}",
                    flush=True,
                )
    for name, times in seconds.items():
        gains = sorted(one / other for one, other in zip(seconds["one worker"], times, strict=True))
        print(f"{name}: {statistics.median(gains):.2f}x, from {gains[0]:.2f} to {gains[-1]:.2f}")


if __name__ == "__main__":
    main()
