"""The tuned path beside the plain loop, taking turns on one thread of the CPU or on a GPU."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch

from benchmarks.races import Race, Work, epoch, evaluation, training
from dtcore.kernels import winograd
from dtcore.problems import settings_for

ROUNDS = 3
PARTS = ("epochs", "evaluations", "updates", "published")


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


def report(race: Race, left_out: list[str], warm_ups: int, peak: float | None) -> None:
    times: dict[str, list[float]] = {name: [] for name in race.contestants if name not in left_out}
    torch.compiler.reset()
    for turn in range(warm_ups + ROUNDS):
        for name, own in times.items():
            is_needless = turn < warm_ups and name == "plain" and peak  # It prepares nothing.
            own.append(0 if is_needless else timed(race.contestants[name]))
    seconds = {name: statistics.median(each[warm_ups:]) for name, each in times.items()}
    plain = seconds.pop("plain")
    parts = [f"{name} {own:.3f} s ({plain / own:.2f}x)" for name, own in seconds.items()]
    if "compiled" in times:
        parts.append(f"compiling {times['compiled'][0] - seconds['compiled']:.0f} s")
    if peak and race.multiplications:
        parts.append(f"{race.multiplications / seconds['float32'] / peak:.0%} of the peak")
    print(f"{race.title}: plain {plain:.3f} s, {', '.join(parts)}", flush=True)


def races(parts: list[str], device: torch.device) -> Iterator[Race]:
    on_gpu = device.type == "cuda"
    sums = settings_for("prefix_sums", width=64)
    mazes = settings_for("mazes", width=32, batch_size=16)
    chess = settings_for("chess", width=32, batch_size=64)
    if "epochs" in parts:
        for quick, updates in ((sums, 10), (mazes, 3)):
            yield epoch(quick, 100 if on_gpu else updates, device)
    if "evaluations" in parts:
        scale = 10 if on_gpu else 1
        yield evaluation(sums, 512, 100 * scale, 10 * scale, device)
        yield evaluation(mazes, 13, 50 * scale, 20 * scale, device)
        yield evaluation(chess, 8, 1000 * scale, 20 * scale, device)
    if "updates" in parts:
        for quick, updates in ((sums, 10), (mazes, 3), (chess, 3)):
            yield training(quick, 10 if on_gpu else updates, device)
    if "published" in parts:
        for problem, batch, updates in (("prefix_sums", 20, 2), ("mazes", 4, 1), ("chess", 6, 1)):
            published = settings_for(problem)
            fitted = published if on_gpu else replace(published, batch_size=batch)
            yield training(fitted, 10 if on_gpu else updates, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    peers = ["compiled", "bfloat16"]
    parser.add_argument("--without", nargs="+", choices=peers, default=[])
    given = parser.parse_args()
    torch.set_num_threads(1)
    device, peak = torch.device("cuda" if given.gpu else "cpu"), None
    if given.gpu:
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    else:
        peak, processor = cpu_peak(), torch.backends.cpu.get_cpu_capability()
        print(f"{processor}, {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}")
        fast = winograd.prepared(torch.zeros(8, 8, 3, 3)) is not None
        print(f"Peak {2 * peak / 1e9:.0f} GFLOP/s. Winograd's convolution: {fast}.")
    with tempfile.TemporaryDirectory() as nothing_cached:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = nothing_cached
        for race in races(given.only, device):
            # A CUDA graph is recorded in the second turn, and checked up to the fifth.
            report(race, given.without, 5 if given.gpu else 1, peak)


if __name__ == "__main__":
    main()
