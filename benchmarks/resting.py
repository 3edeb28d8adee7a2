"""Whether leaving out tiles at rest changes a result: stored tests, made again in full."""

import argparse
from pathlib import Path

import torch

from dtcore.checkpoint import Checkpoint
from dtcore.evaluate import evaluate
from dtcore.kernels import fast_paths
from dtsweep.datasets.catalog import Catalog
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+")
    parser.add_argument("--examples", type=int, help="take only so many of each test")
    given, store, catalog = parser.parse_args(), Store(Path("results")), Catalog(Path("data"))
    torch.set_num_threads(1)
    for name in given.sweeps:
        tests = equal = scores = 0
        for trial in trials_of(store.sweep(name).cells, store):
            for measured in trial.measured.values() if trial.run_id else ():
                run = Checkpoint.load(store.run(str(trial.run_id)).checkpoint)
                catalog.prepare(measured.evaluation.selection)
                examples = catalog.examples(measured.evaluation.selection)[: given.examples]
                test = run.network(), run.settings, examples, measured.length
                with fast_paths.without("rest"):
                    full = evaluate(*test)
                own = evaluate(*test)
                tests, scores = tests + 1, scores + (own.accuracy == full.accuracy)
                equal += own.position_accuracy == full.position_accuracy
        print(
            f"{name}: of {tests} tests, {scores} have the same accuracy at every iteration, "
            f"and {equal} the same count of wrong positions.",
            flush=True,
        )


if __name__ == "__main__":
    main()
