"""The tuned path beside the plain loop, on one thread, taking turns on the same batches."""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.plain import PlainNet, plain_accuracy, plain_update
from dtcore.config import Precision, Settings
from dtcore.data import generate
from dtcore.evaluate import evaluate
from dtcore.hardware import has_bfloat16, tensors
from dtcore.loss import Unroll
from dtcore.networks import build_network
from dtcore.optim import build_optimizer, set_rate
from dtcore.problems import settings_for
from dtcore.train import update

CPU = torch.device("cpu")
ROUNDS = 5
PRECISIONS: list[Precision] = ["float32", "bfloat16"] if has_bfloat16(CPU) else ["float32"]
Contestants = dict[str, Callable[[], object]]


def training(settings: Settings, updates: int) -> Contestants:
    batch = generate(settings.problem, settings.train_data, settings.batch_size)
    stream = np.random.PCG64(0)
    unrolls = [Unroll.draw(settings.max_iters, stream) for _ in range(updates)]

    def all_updates(step: Callable[[Unroll], object]) -> Callable[[], object]:
        return lambda: [step(unroll) for unroll in unrolls]

    plain = PlainNet(build_network(settings), settings)
    adam = torch.optim.Adam(plain.parameters(), 1e-4, weight_decay=settings.weight_decay)
    contestants = {
        "plain": all_updates(partial(plain_update, plain, adam, settings, *tensors(batch, CPU)))
    }
    for precision in PRECISIONS:
        own, network = replace(settings, precision=precision), build_network(settings)
        optimizer = build_optimizer(network, own)
        set_rate(optimizer, 1e-4)
        contestants[precision] = all_updates(partial(update, network, optimizer, own, batch))
    return contestants


def evaluation(settings: Settings, size: int, count: int, iterations: int) -> Contestants:
    examples, network = generate(settings.problem, size, count), build_network(settings)
    plain = PlainNet(network, settings)
    contestants: Contestants = {
        "plain": partial(plain_accuracy, plain, settings, *tensors(examples, CPU), iterations)
    }
    for precision in PRECISIONS:
        own = replace(settings, precision=precision)
        contestants[precision] = partial(evaluate, network, own, examples, iterations)
    return contestants


def race(title: str, contestants: Contestants) -> None:
    """Print the median of the rounds, after one to warm up."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(1 + ROUNDS):
        for name, run in contestants.items():
            began = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - began)
    seconds = {name: statistics.median(each[1:]) for name, each in times.items()}
    tuned = (f"{p} {seconds[p]:.2f} s ({seconds['plain'] / seconds[p]:.2f}x)" for p in PRECISIONS)
    print(f"{title}: plain {seconds['plain']:.2f} s, {', '.join(tuned)}", flush=True)


def main() -> None:
    torch.set_num_threads(1)
    processor = torch.cpu.get_capabilities()["cpu_name"]
    print(f"{processor}, {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}")
    if not has_bfloat16(CPU):
        print("This CPU has no bfloat16, so only float32 is timed.")
    sums = settings_for("prefix_sums", width=64, alpha=1.0)
    mazes = settings_for("mazes", width=32, batch_size=16, lr_throttle=False)
    race("Training, sums, width 64, alpha 1, 20 updates", training(sums, 20))
    race("Training, mazes, width 32, alpha 0.01, 3 updates", training(mazes, 3))
    race("Evaluation, 100 strings of 512 bits, 10 iterations", evaluation(sums, 512, 100, 10))
    race("Evaluation, 50 mazes of 13x13, 20 iterations", evaluation(mazes, 13, 50, 20))


if __name__ == "__main__":
    main()
