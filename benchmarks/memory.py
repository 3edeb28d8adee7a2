"""The peak memory of a test on 201x201 mazes, and of a chess update at the published size.

Each is measured in a separate process, so torch's share is included.
"""

import sys

import numpy as np
import torch

from benchmarks.commands import run_module
from benchmarks.races import examples_for
from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.methods.base import Batch
from dtcore.methods.progressive import Progressive, Unroll
from dtcore.problems import settings_for
from dtcore.train.execution import Execution
from dtcore.train.update import Update


def solve_mazes(count: int, iterations: int) -> None:
    settings = settings_for("mazes")
    evaluate(build_network(settings), settings, generate("mazes", 201, count), iterations)


def update_chess(recompute: bool, micro_batch: int) -> None:
    """Take one update, with the longest unroll that can be drawn."""
    settings = settings_for("chess", recompute=recompute)
    batch = tensors(examples_for(settings, 8, settings.batch_size), torch.device("cpu"))
    update = Update(build_network(settings), settings, execution=Execution(micro_batch=micro_batch))
    assert isinstance(update.method, Progressive)
    update.method.fixed_unroll = Unroll(0, settings.max_iters)
    update(Batch(*batch, np.random.PCG64(0)))


def main() -> None:
    for count, iterations in ((1, 3), (1, 30), (10, 3)):
        usage = run_module("benchmarks.memory", "mazes", str(count), str(iterations))
        print(f"201x201, width 128, {count} for {iterations} iterations: {usage}", flush=True)
    for mode, size in (
        ("keep", 300),
        ("keep", 100),
        ("keep", 30),
        ("keep", 10),
        ("recompute", 300),
    ):
        usage = run_module("benchmarks.memory", "chess", mode, str(size))
        print(f"A chess update, {mode}, micro_batch {size}: {usage}", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["mazes", count, iterations]:
            solve_mazes(int(count), int(iterations))
        case ["chess", mode, size]:
            update_chess(mode == "recompute", int(size))
        case _:
            main()
