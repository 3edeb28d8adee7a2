"""The looped transformer's speed beside a plain loop, and its memory by depth and gradient.

The plain loop is `torch.nn.TransformerEncoderLayer` with a mask, which has no rotary positions and
so has less to do. Both take the same batches, depths and optimizer, in turns on one thread.
"""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.plain_transformer import Plain
from dtcore.build import build_network
from dtcore.data import epoch_stream, generate, mixed_selections, splits_for
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.methods import Batch, Unrolled
from dtcore.problems import settings_for
from dtcore.train.batches import MixedBatches
from dtcore.train.update import Update
from dtsweep.plan.make_plan import plan_for
from dtsweep.store.folders import Folders
from dtsweep.text.terminal import print_table

CPU, ROUNDS = torch.device("cpu"), 5
TESTS = {"looped_products": (128, 100), "looped_parity": (24, 200)}
"""The size and the examples of each study's test, which runs for as many iterations as its size."""


def raced(name: str) -> list[list[str]]:
    nowhere = Path("nowhere").absolute()
    cells = plan_for(name, (), None, (), Folders(nowhere, nowhere, nowhere)).sweep.cells
    settings = next(cell.settings for cell in cells if cell.arm == "Looped")
    mixed = [selection.examples() for selection in mixed_selections(settings)]
    batches = MixedBatches(settings, splits_for(settings).train, mixed, CPU)
    ours = Update(build_network(settings), settings)
    ours.rates.set(1e-3)
    plains = [Plain(settings, compiled=compiled) for compiled in (False, True)]
    method, (size, count) = Unrolled(settings), TESTS[name]
    examples = generate(settings.problem, size, count)

    def epoch(update: Callable[[Batch], object]) -> Callable[[], object]:
        last = settings.epochs - 1
        return lambda: list(map(update, batches.epoch(last, epoch_stream(settings, last))))

    def works(plain: Plain) -> list[Callable[[], object]]:
        return [
            epoch(lambda batch: plain.update(batch, *method.unroll(batch))),
            lambda: plain.test(*tensors(examples, CPU), size),
        ]

    our_works = [epoch(ours), lambda: evaluate(ours.network, settings, examples, size)]
    rows = []
    for title, *ways in zip(
        ("last epoch", f"test on {size}"), *map(works, plains), our_works, strict=True
    ):
        rounds = [[_seconds(way) for way in ways] for _ in range(1 + ROUNDS)][1:]  # One compiles.
        eager, compiled, dtsweep = map(statistics.median, zip(*rounds, strict=True))
        times = (f"{seconds:.2f} s" for seconds in (eager, compiled, dtsweep))
        rows.append([f"{name}, {title}", *times, f"{min(eager, compiled) / dtsweep:.2f}"])
    return rows


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def peak_of_an_update(changes: dict[str, Any]) -> float:
    """Return the peak memory of the whole process, in MB."""
    settings = settings_for("group_products", method="unrolled", width=256, **changes)
    batch = Batch(*tensors(generate("group_products", 64, 32), CPU), np.random.PCG64(0))
    Update(build_network(settings), settings)(batch)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main() -> None:
    """The arguments may be `speed` or `memory`, for only that."""
    torch.set_num_threads(1)
    sections = sys.argv[1:] or ["memory", "speed"]
    if "memory" in sections:
        cases = [
            {"max_iters": n, "gradient_steps": k} for n, k in ((8, 8), (32, 8), (128, 8), (32, 32))
        ]
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            peaks = pool.map(peak_of_an_update, cases, chunksize=1)
        rows = (
            [*case.values(), f"{peak:,.0f} MB"] for case, peak in zip(cases, peaks, strict=True)
        )
        print_table([">Depth", ">gradient_steps", ">Peak"], rows)
    if "speed" in sections:
        headings = ["Work", ">Plain", ">Compiled", ">dtsweep", ">Times the faster"]
        print_table(headings, [row for name in TESTS for row in raced(name)])


if __name__ == "__main__":
    main()
