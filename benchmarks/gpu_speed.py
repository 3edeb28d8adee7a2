"""Time a net's updates on a GPU: in the plain loop, by default, and with each fast path changed.

Each row is printed as soon as it is measured, so a run that is cut short keeps the earlier ones.
"""

import argparse
import itertools
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import numpy as np
import torch

from benchmarks.plain.authors import authors_update
from benchmarks.plain.nets import plain_net
from benchmarks.plain.training import descend, loss_of
from benchmarks.races import examples_for
from dtcore.build import build_network
from dtcore.config import Settings
from dtcore.data import Examples
from dtcore.devices import fast_paths
from dtcore.devices.algorithms import gpu_algorithms, must_repeat
from dtcore.devices.cuda import free_memory
from dtcore.devices.fast_paths import FastPath
from dtcore.devices.precision import autocast_to
from dtcore.devices.transfer import tensors
from dtcore.kernels.compiled_step import pays_to_compile
from dtcore.methods import Batch, Progressive
from dtcore.methods.progressive import Unroll
from dtcore.problems import settings_for
from dtcore.train.batches import Batches
from dtcore.train.execution import Execution
from dtcore.train.update import Update

LIKE_TRM = {"model": "transformer", "width": 512, "heads": 8, "causal": True, "positions": "none"}
LIKE_TRM |= {"method": "unrolled", "max_iters": 6, "batch_size": 32, "optimizer": "adam"}
CASES = {
    "sums": partial(settings_for, "prefix_sums"),
    "mazes": partial(settings_for, "mazes"),
    "chess": partial(settings_for, "chess"),
    "transformer": partial(settings_for, "token_parity", train_data=900, **LIKE_TRM),
}
"""The papers' three nets at their published sizes, and one layer of TRM's width and length."""
HEADING = "| Net | Way | Milliseconds an update | Speed-up on the eager loop |\n|---|---|---|---|"
UNTIMED, ROUNDS, TIMED = 19, 3, 3
"""Numbers of updates, chosen so that a CUDA graph's self-checks fall among the untimed ones."""

Way = Callable[[Settings, Examples, torch.device], AbstractContextManager[Callable[[], object]]]
"""Sets up one way to train, and gives a function that takes an update."""


@contextmanager
def plain(
    settings: Settings, examples: Examples, device: torch.device, *, compiled: bool
) -> Iterator[Callable[[], object]]:
    """The loop that one would write, in bfloat16, with its batch already on the GPU."""
    inputs, targets = tensors(examples[: settings.batch_size], device)
    net = plain_net(build_network(settings).to(device), settings)
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    net, unroll = net.compiled() if compiled else net, Unroll.typical(settings.max_iters)

    def update() -> None:
        with autocast_to("bfloat16", device):
            if settings.model == "dt":
                authors_update(net, optimizer, inputs, targets, unroll)
            else:
                descend(net, optimizer, loss_of(net, inputs, targets, unroll))

    with must_repeat(False), gpu_algorithms(device):
        yield update


@contextmanager
def ours(
    settings: Settings,
    examples: Examples,
    device: torch.device,
    *,
    precision: str = "auto",
    without: tuple[FastPath, ...] = (),
    other_compile: bool = False,
    repeatable: bool = True,
) -> Iterator[Callable[[], object]]:
    settings = settings.changed(precision=precision)
    with fast_paths.without(*without), must_repeat(repeatable), gpu_algorithms(device, strict=True):
        compiles = pays_to_compile(settings, settings.batch_size, device) != other_compile
        execution = Execution(compile=compiles, repeatable=repeatable)
        update = Update(build_network(settings).to(device), settings, execution=execution)
        if isinstance(update.method, Progressive):
            update.method.fixed_unroll = Unroll.typical(settings.max_iters)
        stream, batches = np.random.PCG64(0), Batches(settings, examples, device)
        feed = (batch for _ in itertools.count() for batch in batches.epoch(stream))
        train_on = update.fastest(10**6)
        with update.compiling():
            yield lambda: train_on(Batch(*next(feed), stream))


def ways(settings: Settings, device: torch.device) -> dict[str, Way]:
    """List the ways, with the most important first."""
    compiles = pays_to_compile(settings, settings.batch_size, device)
    return {
        "Plain, eager": partial(plain, compiled=False),
        "dtsweep, `precision: auto`": ours,
        "Plain, compiled": partial(plain, compiled=True),
        f"With `compile: {str(not compiles).lower()}`": partial(ours, other_compile=True),
        "Without CUDA graphs": partial(ours, without=("replay",)),
        "Without the data on the GPU": partial(ours, without=("resident data",)),
        "With `repeatable: false`": partial(ours, repeatable=False),
        "In TF32, uncompiled": partial(ours, precision="float32", without=("compile",)),
        "In float32, uncompiled": partial(ours, precision="float32", without=("compile", "tf32")),
    }


def seconds_of(update: Callable[[], object], device: torch.device) -> float:
    def timed(count: int) -> float:
        began = time.perf_counter()
        for _ in range(count):
            update()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - began) / count

    timed(UNTIMED)
    return statistics.median(timed(TIMED) for _ in range(ROUNDS))


def time_every_way(name: str, settings: Settings, device: torch.device) -> bool:
    """Print a row for each way, and return whether all of them worked."""
    examples = examples_for(settings, settings.train_data, 4 * settings.batch_size)
    seconds: dict[str, float] = {}
    for way, set_up in (all_ways := ways(settings, device)).items():
        try:
            with set_up(settings, examples, device) as update:
                seconds[way] = seconds_of(update, device)
        except Exception:
            traceback.print_exc()
            print(f"| {name} | {way} | failed | |")
        else:
            gain = seconds.get("Plain, eager", np.nan) / seconds[way]
            print(f"| {name} | {way} | {1000 * seconds[way]:.1f} | {gain:.2f} |")
        update = list  # This lets go of the net.
        free_memory(device)
    return len(seconds) == len(all_ways)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    case = parser.parse_args().case
    sys.exit(not time_every_way(case, CASES[case](), torch.device("cuda")))
