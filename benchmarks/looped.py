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
from torch import Tensor, nn
from torch.nn import functional

from dtcore.build import build_network
from dtcore.config import Settings
from dtcore.data import epoch_stream, generate, mixed_selections, splits_for
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.methods import Batch, Unrolled
from dtcore.optim.build import set_learning_rate
from dtcore.optim.muon import Muon
from dtcore.problems import problem_of, settings_for
from dtcore.train.batches import MixedBatches
from dtcore.train.update import Update
from dtsweep.plan.make_plan import plan_for
from dtsweep.store.folders import Folders
from dtsweep.text.terminal import print_table

CPU, ROUNDS = torch.device("cpu"), 5
TESTS = {"looped_products": (128, 100), "looped_parity": (24, 200)}
"""The size and the examples of each study's test, which runs for as many iterations as its size."""


class Plain(nn.Module):
    def __init__(self, settings: Settings, *, compiled: bool) -> None:
        super().__init__()
        self.settings, self.problem, width = settings, problem_of(settings), settings.width
        self.embed = nn.Embedding(self.problem.vocabulary or 0, width)
        self.layer = nn.TransformerEncoderLayer(
            width, settings.heads, 2 * width, 0, "gelu", batch_first=True, norm_first=True
        )
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, self.problem.classes)
        self.optimizer = Muon([{"params": [*self.parameters()], "lr": 1e-3}], settings.weight_decay)
        self.step = torch.compile(self.iterate, dynamic=True) if compiled else self.iterate

    def iterate(self, state: Tensor, embedded: Tensor, mask: Tensor) -> Tensor:
        only_causal = self.settings.window is None
        next_state: Tensor = self.norm(self.layer(state + embedded, mask, is_causal=only_causal))
        return next_state

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        back = torch.arange(inputs.shape[1])[:, None] - torch.arange(inputs.shape[1])
        hidden = (back < 0) | (back > (self.settings.window or len(back)))
        embedded = self.embed(inputs)
        return torch.zeros_like(embedded), embedded, torch.where(hidden, -torch.inf, 0.0)

    def update(self, batch: Batch, without_gradient: int, count: int) -> None:
        state, *given = self.train().start(batch.inputs)
        for done in range(without_gradient + count):
            with torch.set_grad_enabled(done >= without_gradient):
                state = self.step(state, *given)
        scored, smoothing = self.problem.scored(batch.inputs), self.settings.label_smoothing
        logits, targets = self.head(state)[scored], batch.targets[scored]
        self.optimizer.zero_grad()
        torch.autograd.backward(
            functional.cross_entropy(logits, targets, label_smoothing=smoothing)
        )
        self.optimizer.step()

    @torch.no_grad()
    def test(self, inputs: Tensor, targets: Tensor, iterations: int) -> list[float]:
        (state, *given), scored, curve = self.eval().start(inputs), self.problem.scored(inputs), []
        assert scored is not None
        for _ in range(iterations):
            state = self.step(state, *given)
            wrong = (self.head(state).argmax(dim=2) != targets) & scored
            curve.append((~wrong.any(dim=1)).float().mean().item())
        return curve


def raced(name: str) -> list[list[str]]:
    nowhere = Path("nowhere").absolute()
    cells = plan_for(name, (), None, (), Folders(nowhere, nowhere, nowhere)).sweep.cells
    settings = next(cell.settings for cell in cells if cell.arm == "Looped")
    mixed = [selection.examples() for selection in mixed_selections(settings)]
    batches = MixedBatches(settings, splits_for(settings).train, mixed, CPU)
    ours = Update(build_network(settings), settings)
    set_learning_rate(ours.optimizer, 1e-3)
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
