"""A node's check of itself: a short training on each fast path, against the plain one."""

import platform
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from dtcore.build import build_network
from dtcore.config import Settings
from dtcore.config.settings import Precision
from dtcore.data import generate
from dtcore.devices.cuda import installed_gpus, repeatable, why_gpu_is_unusable
from dtcore.devices.precision import arithmetic_for
from dtcore.devices.transfer import tensors
from dtcore.kernels import fast_paths
from dtcore.kernels.fast_paths import FastPath
from dtcore.methods import Batch
from dtcore.methods.progressive import Progressive, Unroll
from dtcore.optim.build import set_rate
from dtcore.problems import settings_for
from dtcore.train.replay import replayed
from dtcore.train.update import Update
from dtsweep.launch.provenance import library_versions

UNTIMED, TIMED = 17, 14
"""Updates. A replay checks itself in none of the timed ones."""
ENDLESS = 10**6
SMALL = {"width": 32, "max_iters": 4, "batch_size": 16, "alpha": 0.5, "init_gain": 1.5}
IN_16_BITS = "bfloat16"
"""`auto` is told that the run began so, to use 16 bits even where they are not faster."""
SIZES = {"prefix_sums": 32, "mazes": 3}


class Way(NamedTuple):
    name: str
    paths: tuple[FastPath, ...]
    precision: Precision
    tolerance: float
    """For the distance between the two nets, as a share of how far the plain one has moved."""
    model: str = "dt"
    optimizer: str = "sgd"
    """Adam, the default, magnifies rounding, and so is for the ways that must be exact."""


ON_CPU = [
    Way("Winograd convolution", ("winograd",), "float32", 0.02),
    Way("fused transformer", ("encoder",), "float32", 0.02, "transformer"),
]
ON_GPU = [
    Way("the same training again", (), "float32", 0, optimizer="adam"),
    Way("replayed updates", ("replay",), "float32", 0, optimizer="adam"),
    Way("TF32", ("tf32",), "float32", 0.3),
]
MIXED = Way("mixed precision, with every fast path", fast_paths.ALL, "auto", 0.3)


@dataclass(frozen=True)
class Check:
    name: str
    device: str
    ok: bool
    difference: float | None = None
    speedup: float | None = None
    """Both are None where the path could not be used."""
    note: str = ""


@dataclass(frozen=True)
class Checkup:
    device: str
    versions: dict[str, str]
    checks: list[Check]


def checkup() -> Checkup:
    torch.set_num_threads(1)
    checks, cards = list(_checks(torch.device("cpu"), ON_CPU)), []
    for index in range(torch.cuda.device_count() or bool(installed_gpus())):
        device = torch.device("cuda", index)
        if trouble := why_gpu_is_unusable(index):
            checks.append(Check("torch can use the GPU", str(device), ok=False, note=trouble))
            continue
        cards.append(torch.cuda.get_device_name(index))
        with torch.cuda.device(index):
            checks += _checks(device, ON_GPU)
    processor = f"{platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()})"
    return Checkup(", ".join(cards) or processor, library_versions(), checks)


def _checks(device: torch.device, ways: list[Way]) -> Iterator[Check]:
    for problem, size in SIZES.items():
        settings = settings_for(problem, train_data=size, window=1, **SMALL)
        half = arithmetic_for(replace(settings, precision="auto"), device, IN_16_BITS)
        mixed = [MIXED] * (half != "float32")
        plains: dict[Settings, tuple[Tensor, float]] = {}
        for way in (*ways, *mixed):
            usual = replace(settings, model=way.model, optimizer=way.optimizer)
            plain, plain_seconds = plains[usual] = plains.get(usual) or _trained(usual, device, ())
            name = f"{way.name}, on {problem}"
            with warnings.catch_warnings(
                record=True, action="default", category=fast_paths.SlowPathWarning
            ) as said:
                own = replace(usual, precision=way.precision)
                fast, seconds = _trained(own, device, way.paths)
            slow = [str(w.message) for w in said if w.category is fast_paths.SlowPathWarning]
            difference = float(((fast - plain).norm() / plain.norm()).nan_to_num(1, 1))
            ok = difference <= way.tolerance and not any(fast_paths.DIFFERS in w for w in slow)
            if slow:
                yield Check(name, str(device), ok, note=" ".join(slow))
            else:
                yield Check(name, str(device), ok, difference, plain_seconds / seconds)


def _trained(
    settings: Settings, device: torch.device, paths: tuple[FastPath, ...]
) -> tuple[Tensor, float]:
    """How the weights moved with only these fast paths, and the seconds of the timed updates."""
    network, stream = build_network(settings).to(device), np.random.PCG64(0)
    examples = generate(settings.problem, settings.train_data, settings.batch_size)
    batch = Batch(*tensors(examples, device), stream)

    def weights() -> Tensor:  # Which waits for a GPU.
        return parameters_to_vector(each.contiguous() for each in network.parameters()).cpu()

    with fast_paths.without(*set(fast_paths.ALL) - set(paths)), repeatable(device):
        plain, first = Update(network, settings, begun_in=IN_16_BITS), weights()
        assert isinstance(plain.method, Progressive)
        plain.method.fixed_unroll = Unroll.typical(settings.max_iters)
        set_rate(plain.optimizer, 1e-3)
        update = replayed(plain, ENDLESS)
        for count in (UNTIMED, TIMED):
            began = time.perf_counter()
            for _ in range(count):
                update(batch)
            last = weights()
    return (last - first).detach(), time.perf_counter() - began
