"""Checking a node: a short training with each fast path must match one with plain torch."""

import platform
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from dtcore.build import build_network
from dtcore.config import Settings
from dtcore.config.settings import Precision
from dtcore.data import generate
from dtcore.devices import fast_paths
from dtcore.devices.algorithms import gpu_algorithms
from dtcore.devices.cuda import installed_gpus, why_gpu_is_unusable
from dtcore.devices.fast_paths import FastPath, SlowPathWarning
from dtcore.devices.precision import arithmetic_for
from dtcore.devices.transfer import tensors
from dtcore.methods import Batch
from dtcore.methods.progressive import Progressive, Unroll
from dtcore.problems import settings_for
from dtcore.train.update import Update
from dtsweep.launch.provenance import library_versions

UNTIMED, TIMED = 17, 14
"""Numbers of updates, chosen so that a CUDA graph's self-checks fall among the untimed ones."""
ENDLESS = 10**6
SMALL = {"width": 32, "max_iters": 4, "batch_size": 16, "alpha": 0.5, "init_gain": 1.5}
BEGUN_IN = "bfloat16"
"""`precision: auto` is told that the run began in this, so that it uses 16 bits even if slower."""
SIZES = {"prefix_sums": 32, "mazes": 3}


class Variant(NamedTuple):
    """A way to train that is compared with plain torch in float32."""

    name: str
    paths: tuple[FastPath, ...]
    precision: Precision
    tolerance: float
    """The allowed distance between the two nets, as a share of how far the plain one moved."""
    model: str = "dt"
    optimizer: str = "sgd"
    """Adam magnifies rounding errors, so only the variants that must be exact use it."""


ON_CPU = [
    Variant("Winograd convolution", ("winograd",), "float32", 0.02),
    Variant("fused transformer", ("encoder", "products"), "float32", 0.02, "transformer"),
]
ON_GPU = [
    Variant("the same training again", (), "float32", 0, optimizer="adam"),
    Variant("replayed updates", ("replay",), "float32", 0, optimizer="adam"),
    Variant("TF32", ("tf32",), "float32", 0.3),
]
MIXED = Variant("mixed precision, with every fast path", fast_paths.ALL, "auto", 0.3)


@dataclass(frozen=True)
class Check:
    name: str
    device: str
    ok: bool
    difference: float | None = None
    speedup: float | None = None
    """Both numbers are None if the fast path could not be used."""
    note: str = ""


@dataclass(frozen=True)
class NodeChecks:
    device: str
    versions: dict[str, str]
    checks: list[Check]


def check_node() -> NodeChecks:
    torch.set_num_threads(1)
    checks = list(_checks(torch.device("cpu"), ON_CPU))
    gpu_names = []
    gpu_count = torch.cuda.device_count() or (1 if installed_gpus() else 0)  # torch may miss it.
    for index in range(gpu_count):
        device = torch.device("cuda", index)
        if cause := why_gpu_is_unusable(index):
            checks.append(Check("torch can use the GPU", str(device), ok=False, note=cause))
            continue
        gpu_names.append(torch.cuda.get_device_name(index))
        with torch.cuda.device(index):
            checks += _checks(device, ON_GPU)
    processor = f"{platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()})"
    return NodeChecks(", ".join(gpu_names) or processor, library_versions(), checks)


def _checks(device: torch.device, variants: list[Variant]) -> Iterator[Check]:
    train_plain = cache(lambda settings: _train(settings, device, ()))
    for problem, size in SIZES.items():
        base = settings_for(problem, train_data=size, window=1, **SMALL)
        has_16_bits = arithmetic_for(replace(base, precision="auto"), device, BEGUN_IN) != "float32"
        for variant in [*variants, MIXED] if has_16_bits else variants:
            settings = replace(base, model=variant.model, optimizer=variant.optimizer)
            plain, plain_seconds = train_plain(settings)
            settings = replace(settings, precision=variant.precision)
            with warnings.catch_warnings(
                record=True, action="default", category=SlowPathWarning
            ) as caught:
                fast, seconds = _train(settings, device, variant.paths)
            note = " ".join(str(w.message) for w in caught if w.category is SlowPathWarning)
            difference = float(((fast - plain).norm() / plain.norm()).nan_to_num(1, 1))
            ok = difference <= variant.tolerance and fast_paths.DIFFERS not in note
            name = f"{variant.name}, on {problem}"
            if note:
                yield Check(name, str(device), ok, note=note)
            else:
                yield Check(name, str(device), ok, difference, plain_seconds / seconds)


def _train(
    settings: Settings, device: torch.device, paths: tuple[FastPath, ...]
) -> tuple[Tensor, float]:
    """Train with only these fast paths. Return how the weights moved, and the timed seconds."""
    network = build_network(settings).to(device)
    examples = generate(settings.problem, settings.train_data, settings.batch_size)
    batch = Batch(*tensors(examples, device), np.random.PCG64(0))

    def weights() -> Tensor:  # Copying them to the CPU also waits for the GPU to finish.
        return parameters_to_vector(weight.contiguous() for weight in network.parameters()).cpu()

    with fast_paths.without(*set(fast_paths.ALL) - set(paths)), gpu_algorithms(device, strict=True):
        plain = Update(network, settings, begun_in=BEGUN_IN)
        initial = weights()
        assert isinstance(plain.method, Progressive)
        plain.method.fixed_unroll = Unroll.typical(settings.max_iters)
        plain.rates.set(1e-3)
        update = plain.fastest(ENDLESS)
        for count in (UNTIMED, TIMED):
            began = time.perf_counter()
            for _ in range(count):
                update(batch)
            final = weights()
    return (final - initial).detach(), time.perf_counter() - began
