"""The looped transformer's memory, by its depth and by how many iterations have gradient."""

import multiprocessing
import resource
from typing import Any

import numpy as np
import torch

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices.transfer import tensors
from dtcore.methods import Batch
from dtcore.problems import settings_for
from dtcore.train.update import Update
from dtsweep.text.terminal import print_table

CPU = torch.device("cpu")


def peak_of_an_update(changes: dict[str, Any]) -> float:
    """Return the peak memory of the whole process, in MB."""
    settings = settings_for("group_products", method="unrolled", width=256, **changes)
    batch = Batch(*tensors(generate("group_products", 64, 32), CPU), np.random.PCG64(0))
    Update(build_network(settings), settings)(batch)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main() -> None:
    torch.set_num_threads(1)
    depths = ((8, 8), (32, 8), (128, 8), (32, 32))
    cases = [{"max_iters": depth, "gradient_steps": steps} for depth, steps in depths]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        peaks = pool.map(peak_of_an_update, cases, chunksize=1)
    rows = ([*case.values(), f"{peak:,.0f}"] for case, peak in zip(cases, peaks, strict=True))
    print_table([">Depth", ">gradient_steps", ">Peak (MB)"], rows)


if __name__ == "__main__":
    main()
