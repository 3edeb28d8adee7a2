"""Checks whether `iterations: auto` stops too soon, by making stored tests 8 times as long.

The rule's threshold was chosen on the demo's seeds, and on seeds 0 and 1 of mazes and chess. All 80
of the demo's scores were the same. On other seeds, so were 12 of 12 on mazes. Of 16 tests of nets
that overthink, 4 differed, by at most 1.5 points, and of 6 on chess, 3 did, by at most 0.3.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import torch

from dtcore.checkpoint import Checkpoint
from dtcore.evaluate import evaluate
from dtsweep.store.catalog import Catalog
from dtsweep.store.measurements import EvaluationResult
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store

LONGER, CLOSE = 8, 0.02


class Check(NamedTuple):
    gap: float
    cut_short: bool


def longer_score(run: Checkpoint, measured: EvaluationResult, catalog: Catalog) -> float:
    """Score all of the test's examples. This is comparable only if none were left out as seen."""
    test, length = measured.evaluation, LONGER * measured.length
    catalog.prepare(test.selection)
    network = run.network("last" if test.checkpoint == "last" else "best")
    examples = catalog.examples(test.selection)
    return evaluate(network, run.settings, examples, length, first=length).accuracy[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+")
    store, catalog = Store(Path("results")), Catalog(Path("data"))
    torch.set_num_threads(1)
    checks: dict[tuple[str, str], list[Check]] = defaultdict(list)
    for name in parser.parse_args().sweeps:
        for trial in trials_of(store.sweep(name).cells, store):
            for test, measured in trial.measured.items():
                if measured.evaluation.most and trial.run_id:
                    run = Checkpoint.load(store.run(trial.run_id).checkpoint)
                    score, longer = measured.accuracy[-1], longer_score(run, measured, catalog)
                    gap = round(abs(score - longer), 9)
                    checks[name, trial.cell.label].append(Check(gap, bool(measured.changing)))
                    end = f"{score:.1%} at {measured.length}"
                    if measured.changing:
                        end += " (cut short)"
                    print(f"{name}: {trial.label}, {test}: {end}, then {longer:.1%}", flush=True)
    print("| Sweep | Cell | Tests | The same | Within 2 points | Largest gap | Cut short |")
    for (name, cell), cell_checks in checks.items():
        gaps = [check.gap for check in cell_checks]
        counts = len(gaps), gaps.count(0), sum(gap <= CLOSE for gap in gaps)
        cut = sum(check.cut_short for check in cell_checks)
        columns = (name, cell, *counts, f"{100 * max(gaps):.1f}", cut)
        print(f"| {' | '.join(map(str, columns))} |")


if __name__ == "__main__":
    main()
