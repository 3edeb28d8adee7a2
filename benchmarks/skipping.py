"""Whether skipping converged tiles changes a result: stored tests, repeated with and without."""

import argparse
from pathlib import Path

import numpy as np
import torch

from dtcore.checkpoint import Checkpoint
from dtcore.devices import fast_paths
from dtcore.evaluate import evaluate
from dtsweep.store.catalog import Catalog
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+")
    parser.add_argument("--examples", type=int, help="take only so many of each test")
    arguments = parser.parse_args()
    store, catalog = Store(Path("results")), Catalog(Path("data"))
    torch.set_num_threads(1)
    for name in arguments.sweeps:
        same_accuracy, gaps = 0, []
        for trial in trials_of(store.sweep(name).cells, store):
            for measured in trial.measured.values() if trial.run_id else ():
                run = Checkpoint.load(store.run(str(trial.run_id)).checkpoint)
                catalog.prepare(measured.evaluation.selection)
                examples = catalog.examples(measured.evaluation.selection)[: arguments.examples]
                test = run.network(), run.settings, examples, measured.length
                with fast_paths.without("converged tiles"):
                    full = evaluate(*test)
                skipped = evaluate(*test)
                same_accuracy += skipped.accuracy == full.accuracy
                gap = np.subtract(skipped.position_accuracy, full.position_accuracy)
                gaps.append(np.abs(gap).max())
        print(
            f"{name}: of {len(gaps)} tests, {same_accuracy} have the same accuracy at every "
            f"iteration, and {gaps.count(0)} the same share of right positions. That is at most "
            f"{100 * max(gaps):.2g} points off.",
            flush=True,
        )


if __name__ == "__main__":
    main()
