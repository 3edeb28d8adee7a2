"""The headline: dtsweep beside the authors' loop, in turns on one CPU thread or on a GPU."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from benchmarks.epochs import epochs
from benchmarks.races import Race, Took, Work, evaluation, examples_for, training
from dtcore.build import build_network
from dtcore.config import Settings
from dtcore.kernels.c_compiler import LANES, library
from dtcore.problems import settings_for
from dtcore.train import train
from dtsweep.plan.make_plan import plan_for
from dtsweep.store.folders import Folders

ROUNDS = 3
GROUPS = ("evaluations", "trained", "epochs", "published", "chess")
BRIEFLY_ON_PIXELS = (
    *("patch_size=1", "epochs=1", "train_examples=4800", "val_examples=100", "seeds=[8101]"),
    *("init_gain=1.5", "max_iters=16", "lr=0.04", "weight_decay=0.25", "ema=0.995"),
)
"""The plain loop has no patches."""


def timed(work: Work) -> Took:
    began, result = time.perf_counter(), work()
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
    return result if isinstance(result, Took) else Took(time.perf_counter() - began)


def cpu_peak() -> float | None:
    """Measure multiplications a second, on numbers that never leave the registers."""
    built, rounds = library(Path(__file__).with_name("peak.c"), LANES=LANES), 10**7
    if isinstance(built, str):
        return None
    best = min(timed(partial(built.multiply, rounds)).seconds for _ in range(50))
    return 12 * LANES * rounds / best


def report(race: Race, left_out: list[str], warm_ups: int, peak: float | None) -> None:
    """A speed-up is the median of those of the rounds."""
    took: dict[str, list[Took]] = {name: [] for name in race.contestants if name not in left_out}
    torch.compiler.reset()
    for _ in range(warm_ups + ROUNDS):
        for name, turns in took.items():
            turns.append(timed(race.contestants[name]))
    times = {name: [turn.seconds for turn in turns[warm_ups:]] for name, turns in took.items()}
    seconds = {name: statistics.median(rounds) for name, rounds in times.items()}
    plain = times.pop("plain")
    results = [f"plain {seconds['plain']:.3f} s"]
    for name, rounds in times.items():
        low, *_, high = gains = sorted(a / b for a, b in zip(plain, rounds, strict=True))
        gain = f"{statistics.median(gains):.2f}x, from {low:.1f} to {high:.1f}"
        results.append(f"{name} {seconds[name]:.3f} s ({gain})")
    if "compiled" in times:
        results.append(f"compiling {took['compiled'][0].seconds - seconds['compiled']:.0f} s")
    if validating := sum(turn.validating for turn in took["plain"][warm_ups:]):
        results.append(f"validation {validating / sum(plain):.0%} of plain")
    if peak and race.multiplications:
        made = race.multiplications / race.saving
        unskipped = seconds.get("no skipping", seconds["float32"])
        results.append(f"{made / unskipped / peak:.0%} of the peak")
    print(f"{race.title}: {', '.join(filter(None, [*results, race.note]))}", flush=True)


def recipe(spec: str, *sets: str) -> Settings:
    """Return the settings of a bundled spec's last cell, for its first seed."""
    with tempfile.TemporaryDirectory() as empty:
        cell = plan_for(spec, sets, None, (), Folders(*[Path(empty)] * 3)).sweep.cells[-1]
    return replace(cell.settings, seed=next(iter(cell.runs)))


def races(groups: list[str], gpu: bool, turns: int) -> Iterator[Race]:
    device, scale = torch.device("cuda" if gpu else "cpu"), 10 if gpu else 1

    def test(settings: Settings, size: int, count: int, iterations: int, trained: bool) -> Race:
        network = train(settings, device=device).network() if trained else build_network(settings)
        examples = examples_for(settings, size, count * scale)
        title = f"{len(examples)} of {settings.problem} {size}"
        if trained:
            title = f"A trained net on {title}"
        return evaluation(network.to(device), settings, examples, iterations, title)

    if "evaluations" in groups:
        yield test(settings_for("prefix_sums", width=64), 512, 50, 30, False)
        yield test(settings_for("mazes", width=32), 59, 6, 30, False)
    if "trained" in groups:  # Each for as long as `auto` would test it.
        yield test(recipe("demo"), 512, 20, 342, True)
        yield test(recipe("record_mazes_201", *BRIEFLY_ON_PIXELS), 59, 1, 840, True)
    if "epochs" in groups:
        for width in (32, 64):
            yield epochs("prefix_sums", width, 100, 8 * scale, turns, gpu)
        for width in (32, 64):
            yield epochs("mazes", width, 50 if gpu else 8, 3 * scale, turns, gpu)
    if "published" in groups:
        yield epochs("prefix_sums", 400, 100 if gpu else 10, 2 * scale, turns, gpu)
        yield epochs("mazes", 128, 50 if gpu else 4, scale, turns, gpu)
    if "chess" in groups:  # On made-up boards, and without `dtsweep run`.
        chess = settings_for("chess")
        yield test(replace(chess, width=32), 8, 500, 20, False)
        yield training(replace(chess, width=32, batch_size=64), 2 * scale, device)
        yield training(chess if gpu else replace(chess, batch_size=2), scale, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--without", nargs="+", choices=["compiled", "bfloat16"], default=[])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    peak = None if arguments.gpu else cpu_peak()
    where = (
        torch.cuda.get_device_name() if arguments.gpu else torch.backends.cpu.get_cpu_capability()
    )
    print(f"{where}, torch {torch.__version__}" + (f", {peak / 5e8:.0f} GFLOP/s" if peak else ""))
    # A CUDA graph is recorded in the second turn, and checked up to the fifth.
    warm_ups = 5 if arguments.gpu else 1
    with tempfile.TemporaryDirectory() as nothing_cached:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = nothing_cached
        for race in races(arguments.only, arguments.gpu, warm_ups + ROUNDS):
            report(race, arguments.without, warm_ups, peak)


if __name__ == "__main__":
    main()
