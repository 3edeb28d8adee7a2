"""Measures the share of a run's time that saving takes, including the driver's writes."""

import tempfile
import time
from pathlib import Path

from dtsweep.jobs.backlog import jobs_for
from dtsweep.jobs.messages import WorkerSetup
from dtsweep.launch.machine import Worker
from dtsweep.launch.store_writer import StoreWriter
from dtsweep.launch.worker import work
from dtsweep.plan.make_plan import make_plan
from dtsweep.spec.load import load_spec
from dtsweep.store.catalog import Catalog
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store

SPEC = """
base: {{problem: prefix_sums, train_data: 8, train_examples: 50, batch_size: 20, width: 8,
       max_iters: 3, epochs: {epochs}, warmup_epochs: 0, lr_milestones: []}}
evaluate: [{{iterations: 1, examples: 1}}]
"""


def measure(epochs: int, folder: Path) -> str:
    (spec := folder / "spec.yaml").write_text(SPEC.format(epochs=epochs))
    store, catalog = Store(folder / "results"), Catalog(folder / "data")
    (job,) = jobs_for(trials_of(make_plan(load_spec(str(spec)), catalog, store).sweep.cells, store))
    for selection in job.selections():
        catalog.prepare(selection)
    writer = StoreWriter(store, catalog, lambda rows: lambda: rows)
    steps, answer = work(job, Worker(WorkerSetup(), "here", threads=1)), None
    total, saves = 0.0, []
    while True:
        began = time.perf_counter()
        event, answer = writer.handle_event(job, steps.send(answer))
        seconds = time.perf_counter() - began
        if event.is_last:
            break
        if event.epoch:
            total += seconds
            if event.keep is not None:
                saves.append(seconds - event.epoch.seconds)
    writer.close()
    share = sum(saves) / total
    return (
        f"{total:.1f} s, of which {len(saves)} saves took {share:.1%}, the last {saves[-1]:.3f} s"
    )


def main() -> None:
    for epochs in (2, 50, 500, 5000):
        with tempfile.TemporaryDirectory() as folder:
            result = measure(epochs, Path(folder))
        if epochs > 2:  # The first run only warms up.
            print(f"{epochs:,} epochs: {result}", flush=True)


if __name__ == "__main__":
    main()
