"""The driver's memory, as eight workers send it checkpoints of the published chess net."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.races import examples_for
from dtcore.problems import settings_for
from dtsweep.store.catalog import Catalog, Content

TRIALS, WORKERS = 40, 8
SPEC = f"""
base: {{problem: chess, data_source: boards, train_data: 2, batch_size: 1, max_iters: 1, epochs: 2,
       warmup_epochs: 0, lr_milestones: []}}
seeds: {TRIALS}
resources: {{gpu: 0}}
evaluate: [{{data: {{next: 1}}, iterations: 1}}]
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "spec.yaml").write_text(SPEC)
        rows = examples_for(settings_for("chess"), 8, 10).rows
        Catalog(folder / "data").add("boards", [Content("chess", rows)])
        driver = psutil.Popen(
            [sys.executable, "-m", "dtsweep", "run", "spec.yaml"],
            cwd=folder,
            env=os.environ | {"RAY_OVERRIDE_RESOURCES": f'{{"CPU": {WORKERS}}}'},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        peaks: dict[int, int] = {}
        while driver.poll() is None:
            ended = len(list(folder.glob("results/runs/*/evaluations/*.json")))
            with suppress(psutil.Error):
                memory = driver.memory_info()  # The shared part is Ray's object store, and code.
                group = ended // WORKERS
                peaks[group] = max(peaks.get(group, 0), memory.rss - memory.shared)
            time.sleep(0.05)
        if driver.returncode:
            sys.exit(f"dtsweep exited with {driver.returncode}.")
        size = next(folder.glob("results/runs/*/checkpoint.pt")).stat().st_size
    print(f"A finished checkpoint has {size / 1e6:.0f} MB.")
    for group in range(TRIALS // WORKERS):
        first = group * WORKERS + 1
        print(f"Trials {first} to {first + WORKERS - 1}: at most {peaks[group] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
