"""Time the cases of cases.yaml through `dtsweep run`, the Python API and the plain loop."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.commands import run_module
from benchmarks.everything.made_up import store_made_up_data
from benchmarks.everything.timing import Race, measurement_races, training_race
from dtsweep.store.catalog import Catalog
from dtsweep.store.store import Store

CASES = Path(__file__).with_name("cases.yaml")


def races(folder: Path, threads: int, arms: list[str]) -> Iterator[Race]:
    """Run the cases as a sweep, one at a time, and yield a race for each thing that it timed."""
    store_made_up_data(folder / "data")
    options = ["--parallel", "1", "--set", f"resources.cpu={threads}"]
    run_module("dtsweep", "run", str(CASES), *options, *(f"--only={a}" for a in arms), cwd=folder)
    store, catalog = Store(folder / "results"), Catalog(folder / "data")
    for cell in store.sweep(CASES.stem).cells:
        if arms and cell.arm not in arms:
            continue
        run = store.run(str(cell.runs[0]))
        if cell.arm != "Trained":
            yield training_race(cell, run, catalog)
        yield from measurement_races(cell, run, catalog)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--only", nargs="+", metavar="ARM", default=[])
    arguments = parser.parse_args()
    sys.path.append(str(CASES.parent))  # For the user's own net.
    torch._dynamo.config.recompile_limit = 64
    print("| Work | Threads | Eager (s) | Compiled (s) | Speed-up, `run` | Speed-up, API |")
    print("|---|---|---|---|---|---|")
    speed_ups: dict[str, list[float]] = {"run": [], "api": []}
    for threads in arguments.threads:
        torch.set_num_threads(threads)
        with tempfile.TemporaryDirectory() as folder:
            for race in races(Path(folder), threads, arguments.only):
                seconds = race.seconds()
                for name, found in speed_ups.items():
                    found.append(min(seconds["eager"], seconds["compiled"]) / seconds[name])
                row = [f"{seconds[name]:.3f}" for name in ("eager", "compiled")]
                row += [f"{found[-1]:.2f}" for found in speed_ups.values()]
                print(f"| {race.title} | {threads} | {' | '.join(row)} |", flush=True)
    for name, found in speed_ups.items():
        mean = statistics.geometric_mean(found)
        print(f"{name}: a geometric mean of {mean:.2f}, and at worst {min(found):.2f}")


if __name__ == "__main__":
    main()
