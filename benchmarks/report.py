"""Time the report of many runs of 1,000 iterations. The made-up curves are noisy, to cost most."""

import shutil
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.commands import run_module
from dtcore.results.records import Epoch
from dtsweep.jobs.messages import WorkerSetup
from dtsweep.launch.machine import Worker
from dtsweep.plan.make_plan import make_plan
from dtsweep.spec.load import load_spec
from dtsweep.store.catalog import Catalog
from dtsweep.store.measurements import EvaluationResult, Flops
from dtsweep.store.run_records import RunRecord
from dtsweep.store.store import Store

ITERATIONS, EPOCHS = 1000, 150
SHAPES = ((1, 1, 1), (5, 2, 5), (10, 10, 10))
"""Values of lr, values of alpha, and seeds. The first measures the start-up."""
TIMED_CLICK = """async (target) => {
  const began = performance.now();
  target.click();
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - began;
}"""


def fill(folder: Path, lrs: int, alphas: int, seeds: int) -> None:
    grid = {"lr": [(1 + n) / 1e4 for n in range(lrs)], "alpha": [n / 10 for n in range(alphas)]}
    test = f"evaluate: {{data: 512, iterations: {ITERATIONS}}}"
    (spec := folder / "spec.yaml").write_text(
        f"base: {{problem: prefix_sums}}\ngrid: {grid}\nseeds: {seeds}\n{test}"
    )
    store, noise = Store(folder / "results"), np.random.default_rng(0)
    sweep = make_plan(load_spec(str(spec)), Catalog(folder), store).sweep
    store.save_sweep(sweep)
    worker = Worker(WorkerSetup(), "node", threads=1)
    segment = worker.segment(sweep.cells[0].settings, "float32", 0)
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
                EvaluationResult(
                    evaluation=cell.evaluations[0],
                    accuracy=curve,
                    position_accuracy=curve,
                    seconds=1,
                    changing=False,
                    flops=Flops(once=1e6, each_step=1e7, training=1e12, until_tested=1e12),
                )
            )


def clicks(file: Path) -> dict[str, float]:
    """Return the median milliseconds from a click until the next frame is drawn, in Chromium."""
    targets = {
        "ticking a cell": "label.cell input >> nth=3",
        "seeds": "label:text('Seeds') >> nth=0",
        "sorting": "th >> nth=2",
    }
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-ready]")
        page.locator(".plot").first.scroll_into_view_if_needed()
        page.wait_for_selector(".plot .main-svg")

        def click(target: str) -> float:
            return float(page.locator(target).evaluate(TIMED_CLICK))

        times = {what: median(click(css) for _ in range(6)) for what, css in targets.items()}
        page.locator("label:text('Seeds') input").first.uncheck()
        pairs = [[click(f"button:text('{b}') >> nth=0") for b in ("None", "All")] for _ in range(3)]
        return times | {"all cells": median(shown for _, shown in pairs)}


def main() -> None:
    for lrs, alphas, seeds in SHAPES:
        with tempfile.TemporaryDirectory() as name:
            fill(folder := Path(name), lrs, alphas, seeds)
            usage = run_module("dtsweep", "report", "spec", cwd=folder)
            size = (folder / "reports/spec.html").stat().st_size / 1e6
            line = f"{lrs * alphas} cells of {seeds} seeds: {usage}, {size:.1f} MB"
            times = clicks(folder / "reports/spec.html") if lrs > 1 else {}
            print(
                line, *(f"{what} {ms:.0f} ms" for what, ms in times.items()), sep="; ", flush=True
            )


if __name__ == "__main__":
    main()
