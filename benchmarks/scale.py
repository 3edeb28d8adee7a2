"""What a trial costs besides its training, beside bare Ray Tune; and `plan` of 10,000 trials.

Each sweep is a whole command in a new folder: Ray's start, the store and the report are all in
its time. A sweep of 10 trials measures the fixed part.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.commands import run_module
from dtsweep.launch.cluster import connected, local_cpus
from dtsweep.store.store import Store

SIZES = (10, 300)
SPEC = """
base: {problem: prefix_sums, train_data: 4, train_examples: 5, batch_size: 4, width: 2,
       max_iters: 1, epochs: 1, warmup_epochs: 0, lr_milestones: []}
grid: {alpha: [0, 1]}
evaluate: [{iterations: 1, examples: 1}]
"""


def bare_tune(trials: int) -> None:
    """Run trials that do nothing, on the same embedded Ray, with actors reused and no loggers."""
    with connected(None) as cluster:
        from ray import tune

        def nothing(config: dict[str, Any]) -> dict[str, int]:
            return {"score": 0}

        tune.Tuner(
            nothing,
            tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True),
            run_config=tune.RunConfig(storage_path=str(cluster.scratch / "tune"), verbose=0),
        ).fit()


def dtsweep(command: str, trials: int) -> tuple[float, float]:
    """Return the seconds that the command took, and the seconds that its runs spent training."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "spec.yaml").write_text(f"{SPEC}seeds: {trials // 2}")
        seconds = run_module("dtsweep", command, "spec.yaml", cwd=folder).seconds
        if command == "run" and trials == SIZES[0]:
            again = run_module("dtsweep", command, "spec.yaml", cwd=folder).seconds
            print(f"A sweep with nothing to do: {again:.1f} s", flush=True)
        records = [run.record() for run in Store(folder / "results").recent_runs(trials)]
        return seconds, sum(record.seconds for record in records if record)


def main() -> None:
    print(f"plan of 10,000 trials: {dtsweep('plan', 10_000)[0]:.1f} s", flush=True)
    overheads, bare_seconds = [], []
    for trials in SIZES:
        seconds, training = dtsweep("run", trials)
        bare = run_module("benchmarks.scale", str(trials)).seconds
        print(f"{trials} trials: dtsweep {seconds:.1f} s, bare Tune {bare:.1f} s", flush=True)
        overheads.append(seconds - training / local_cpus())
        bare_seconds.append(bare)
    ours, tunes = ((many - few) / (SIZES[1] - SIZES[0]) for few, many in (overheads, bare_seconds))
    print(f"Overhead of each further trial: dtsweep {ours:.3f} s, bare Tune {tunes:.3f} s")


if __name__ == "__main__":
    if sys.argv[1:]:
        bare_tune(int(sys.argv[1]))
    else:
        main()
