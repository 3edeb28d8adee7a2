"""The tuned path beside the plain loop, taking turns on the same batches.

`python -m benchmarks.speed` uses one thread of the CPU, and `--gpu` a GPU.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.plain import PlainNet, plain_accuracy, plain_update
from dtcore.config import Precision, Settings
from dtcore.data import Examples, generate
from dtcore.evaluate import evaluate
from dtcore.kernels import winograd
from dtcore.kernels.devices import has_bfloat16, tensors
from dtcore.kernels.replay import replayed
from dtcore.methods.base import Batch
from dtcore.methods.progressive import Unroll
from dtcore.models import model_of
from dtcore.networks import build_network
from dtcore.optim.optimizers import set_rate
from dtcore.problems import PROBLEMS, settings_for
from dtcore.update import Update

RATE = 1e-4
Work = Callable[[], object]


class Race(NamedTuple):
    title: str
    contestants: dict[str, Work]
    multiplications: float
    """Those of the tuned path, if its convolutions were direct."""


def examples_for(settings: Settings, size: int, count: int) -> Examples:
    """For chess, boards with a random piece on every third square."""
    if settings.problem != "chess":
        return generate(settings.problem, size, count)
    draws = np.random.default_rng(0)
    boards = draws.integers(1, 13, (count, 64)) * (draws.random((count, 64)) < 1 / 3)
    rows = np.hstack([boards, np.tile([12, 28, 0], (count, 1))])
    return Examples.whole(PROBLEMS["chess"], rows.astype(np.uint8))


def layer_costs(settings: Settings) -> tuple[float, float]:
    return model_of(settings).cost(settings, "step"), model_of(settings).cost(settings, "head")


def precisions(device: torch.device) -> list[Precision]:
    return ["float32", "bfloat16"] if has_bfloat16(device) else ["float32"]


def training(settings: Settings, updates: int, device: torch.device) -> Race:
    inputs, targets = tensors(
        examples_for(settings, settings.train_data, settings.batch_size), device
    )
    inputs, stream = inputs.contiguous(), np.random.PCG64(0)
    unrolls = [Unroll.draw(settings.max_iters, stream) for _ in range(updates)]

    def all_updates(update: Callable[[Batch], object]) -> None:
        batch = Batch(inputs, targets, np.random.PCG64(0))  # So it draws the same unrolls.
        for _ in unrolls:
            update(batch)

    plain, decay = PlainNet(build_network(settings), settings).to(device), settings.weight_decay
    kind = (
        partial(torch.optim.SGD, momentum=0.9) if settings.optimizer == "sgd" else torch.optim.Adam
    )
    optimizer = kind(plain.parameters(), RATE, weight_decay=decay)
    plainly = partial(plain_update, plain, optimizer, settings, inputs, targets)
    contestants: dict[str, Work] = {"plain": lambda: list(map(plainly, unrolls))}
    for precision in precisions(device):
        own = replace(settings, precision=precision)
        update = Update(build_network(own).to(device), own)
        set_rate(update.optimizer, RATE)
        contestants[precision] = partial(all_updates, replayed(update))

    step, head = layer_costs(settings)
    full = 3 * (settings.max_iters * step + head)  # Forward, and twice that backward.
    each = (3 * (k * step + head) + (n * step if settings.alpha == 1 else full) for n, k in unrolls)
    title = f"{settings.problem}, width {settings.width}, batch {settings.batch_size}"
    return Race(f"Training, {title}, {updates} updates", contestants, targets.numel() * sum(each))


def evaluation(
    settings: Settings, size: int, count: int, iterations: int, device: torch.device
) -> Race:
    examples, network = examples_for(settings, size, count), build_network(settings).to(device)
    inputs, targets = tensors(examples, device)
    plain = PlainNet(network, settings), settings, inputs.contiguous(), targets, iterations
    contestants: dict[str, Work] = {"plain": partial(plain_accuracy, *plain)}
    for precision in precisions(device):
        own = replace(settings, precision=precision)
        contestants[precision] = partial(evaluate, network, own, examples, iterations)
    title = f"{settings.problem}, width {settings.width}, {count} of size {size}"
    total = targets.numel() * iterations * sum(layer_costs(settings))
    return Race(f"Evaluation, {title}, {iterations} iterations", contestants, total)


def timed(work: Work) -> float:
    began = time.perf_counter()
    work()
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
    return time.perf_counter() - began


def cpu_peak() -> float:
    """Multiplications a second: the best of torch's matrix product and oneDNN's, at two sizes."""
    rates = []
    for size in (512, 1024):
        matrix = torch.randn(size, size)
        image = matrix.view(1, size // 16, 16, size).permute(0, 3, 1, 2)
        as_1x1 = partial(torch.conv2d, image, matrix.view(size, size, 1, 1))
        products: list[Work] = [partial(torch.mm, matrix, matrix), as_1x1]
        rates += [size**3 / timed(product) for product in products for _ in range(20)]
    return max(rates)


def report(race: Race, warm_ups: int, rounds: int, peak: float | None) -> None:
    times: dict[str, list[float]] = {name: [] for name in race.contestants}
    for _ in range(warm_ups + rounds):
        for name, work in race.contestants.items():
            times[name].append(timed(work))
    seconds = {name: statistics.median(each[warm_ups:]) for name, each in times.items()}
    plain = seconds.pop("plain")
    parts = [f"{name} {own:.3f} s ({plain / own:.2f}x)" for name, own in seconds.items()]
    if peak:
        parts.append(f"{race.multiplications / seconds['float32'] / peak:.0%} of the peak")
    print(f"{race.title}: plain {plain:.3f} s, {', '.join(parts)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    on_gpu = parser.parse_args().gpu
    torch.set_num_threads(1)
    device, peak = torch.device("cuda" if on_gpu else "cpu"), None
    if on_gpu:
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    else:
        peak, processor = cpu_peak(), torch.cpu.get_capabilities()["cpu_name"]
        print(f"{processor}, {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}")
        fast = winograd.prepared(torch.zeros(8, 8, 3, 3)) is not None
        print(f"Peak {2 * peak / 1e9:.0f} GFLOP/s. Winograd's convolution: {fast}.")
    # A graph is recorded the second time that its work comes up, and checked up to the fifth.
    run = partial(report, warm_ups=5 if on_gpu else 1, rounds=3, peak=peak)

    sums = settings_for("prefix_sums", width=64)
    mazes = settings_for("mazes", width=32, batch_size=16)
    chess = settings_for("chess", width=32, batch_size=64)
    for quick, updates in ((sums, 10), (mazes, 3), (chess, 3)):
        run(training(quick, 10 if on_gpu else updates, device))
    for problem, small_batch in (("prefix_sums", 20), ("mazes", 4), ("chess", 6)):
        published = settings_for(problem)
        fitted = published if on_gpu else replace(published, batch_size=small_batch)
        run(training(fitted, 10 if on_gpu else 2 if problem == "prefix_sums" else 1, device))
    scale = 10 if on_gpu else 1
    run(evaluation(sums, 512, 100 * scale, 10 * scale, device))
    run(evaluation(mazes, 13, 50 * scale, 20 * scale, device))
    run(evaluation(chess, 8, 1000 * scale, 20 * scale, device))


if __name__ == "__main__":
    main()
