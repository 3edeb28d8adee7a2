"""The report of many runs of 1,000 iterations. Their curves are made up and noisy, to cost most."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.commands import run_module
from dtcore.results import Epoch
from dtsweep.datasets.catalog import Catalog
from dtsweep.jobs import WorkerSetup
from dtsweep.launch.machine import Worker
from dtsweep.plan import make_plan
from dtsweep.spec.load import load_spec
from dtsweep.store.records import Measured, RunRecord
from dtsweep.store.store import Store

ITERATIONS, EPOCHS = 1000, 150
SHAPES = ((1, 1, 1), (5, 2, 10), (10, 10, 10), (10, 2, 50), (40, 5, 5))
"""Values of lr, values of alpha, and seeds. The first measures the start-up."""


def fill(folder: Path, rates: int, alphas: int, seeds: int) -> None:
    grid = {"lr": [(1 + n) / 1e4 for n in range(rates)], "alpha": [n / 10 for n in range(alphas)]}
    test = f"evaluate: {{data: 512, iterations: {ITERATIONS}}}"
    (spec := folder / "spec.yaml").write_text(
        f"base: {{problem: prefix_sums}}\ngrid: {grid}\nseeds: {seeds}\n{test}"
    )
    store, noise = Store(folder / "results"), np.random.default_rng(0)
    sweep = make_plan(load_spec(str(spec)), Catalog(folder), store).sweep
    store.save_sweep(sweep)
    worker = Worker(WorkerSetup(), "node", threads=1)
    segment = worker.segment(sweep.cells[0].settings, 0)
    for cell in sweep.cells:
        for seed, run_id in cell.runs.items():
            rise = np.linspace(0, noise.uniform(0, 3), ITERATIONS) + noise.normal(
                0, 0.05, ITERATIONS
            )
            curve = rise.clip(0, 1).round(3).tolist()
            history = tuple(
                Epoch(epoch=n, loss=x, grad_norm=x, lr=1, val_accuracy=1 - x, seconds=1)
                for n, x in enumerate(np.sort(noise.random(EPOCHS))[::-1].tolist())
            )
            run, settings = store.run(run_id or ""), cell.settings_at(seed)
            fit = float(noise.choice([0.5, 1]))
            run.save_record(
                RunRecord(
                    settings=settings,
                    state="complete",
                    history=history,
                    train_accuracy=fit,
                    segments=(segment,),
                )
            )
            run.save_measured(
                Measured(
                    evaluation=cell.evaluations[0],
                    accuracy=curve,
                    position_accuracy=curve,
                    seconds=1,
                )
            )


def main() -> None:
    for rates, alphas, seeds in SHAPES:
        with tempfile.TemporaryDirectory() as name:
            fill(folder := Path(name), rates, alphas, seeds)
            usage = run_module("dtsweep", "report", "spec", cwd=folder)
            size = (folder / "reports/spec.html").stat().st_size / 2**20
            print(f"{rates * alphas} cells of {seeds} seeds: {usage}, {size:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
