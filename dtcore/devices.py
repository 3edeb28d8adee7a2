"""What the device can do: its precision, its random numbers, and moving work onto it."""

import math
import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from dtcore.cards import repeatable
from dtcore.config import Settings, TestPrecision
from dtcore.data import Examples
from dtcore.kernels import weights_fixed
from dtcore.parts import part
from dtcore.problems import SequenceProblem, problem_of

Arithmetic = Literal["float32", "bfloat16", "float16"]

# Numbers in a batch's state: what stays in a CPU's cache, or keeps a GPU busy.
STATE_SIZE = {"cpu": 2**18, "cuda": 2**25}
SEQUENCE_FACTOR = 4
"""A recurrent net works on one token at a time, so its batches can be larger."""
NARROWEST_FOR_AMX = 32
"""The least width at which `benchmarks.speed` finds bfloat16 faster there."""


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is in the hardware. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(_cpu_flags() & {"avx512_bf16", "amx_bf16"})


@cache
def _cpu_flags() -> set[str]:
    """Only Linux lists them."""
    listed = Path("/proc/cpuinfo")
    return set(listed.read_text().split()) if listed.exists() else set()


def arithmetic_for(settings: Settings, device: torch.device, begun_in: str = "") -> Arithmetic:
    """The precision to train in. `auto` is as the run began, if it has, or else what is faster."""
    if settings.precision != "auto":
        return settings.precision
    if begun_in == "float32" or not (begun_in or _faster_in_16_bits(settings, device)):
        return "float32"
    if has_bfloat16(device):
        return "bfloat16"
    tensor_cores = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 7
    return "float16" if tensor_cores else "float32"


def _faster_in_16_bits(settings: Settings, device: torch.device) -> bool:
    """On a CPU, only AMX outruns float32, whose convolution makes fewer multiplications."""
    has_amx = "amx_bf16" in _cpu_flags()
    in_tokens = isinstance(problem_of(settings), SequenceProblem)
    return device.type == "cuda" or (
        has_amx and settings.width >= NARROWEST_FOR_AMX and not in_tokens
    )


def tested_in(settings: Settings, trained_in: Arithmetic) -> Settings:
    """The settings with `auto` decided for a test. A state may outgrow float16 in a long one."""
    return replace(settings, precision="bfloat16" if trained_in == "bfloat16" else "float32")


def computing_in(arithmetic: str, device: torch.device) -> torch.autocast:
    half = torch.float16 if arithmetic == "float16" else torch.bfloat16
    return torch.autocast(device.type, dtype=half, enabled=arithmetic != "float32")


@contextmanager
def seeded_with(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators of torch, numpy and Python, and restore them afterwards."""
    gpus = [device.index] if device and device.type == "cuda" else []
    of_python, of_numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=gpus):
        for each in (torch.default_generator, *(torch.cuda.default_generators[i] for i in gpus)):
            each.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(of_python)
            np.random.set_state(of_numpy)


def seeded(device: torch.device, *key: int) -> AbstractContextManager[None]:
    return seeded_with(int(np.random.SeedSequence(key).generate_state(1)[0]), device)


@contextmanager
def measuring(
    network: torch.nn.Module, settings: Settings, precision: TestPrecision
) -> Iterator[None]:
    """Put a net to the test. One that draws random numbers then draws the same each time."""
    device = next(network.parameters()).device
    as_trained = computing_in(
        tested_in(settings, arithmetic_for(settings, device)).precision, device
    )
    network.eval()
    with (
        repeatable(device, may_round=precision == "trained"),
        as_trained if precision == "trained" else nullcontext(),
        weights_fixed(network),
        seeded(device, 0),
    ):
        yield


def moved(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor from the CPU, without waiting for the device."""
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def tensors(examples: Examples, device: torch.device) -> tuple[Tensor, Tensor]:
    inputs, targets = (moved(torch.from_numpy(each), device) for each in examples.encode())
    return for_torch(inputs), for_torch(targets)


def for_torch(values: Tensor) -> Tensor:
    """Tokens and classes become the 64-bit numbers that torch wants."""
    return values if values.is_floating_point() else values.long()


def batch_size_for(examples: Examples, settings: Settings, device: torch.device) -> int:
    """How many examples to take at once where no gradient is needed."""
    in_tokens = isinstance(examples.problem, SequenceProblem)
    room = STATE_SIZE[device.type] * (SEQUENCE_FACTOR if in_tokens else 1)
    inputs, targets = examples[:1].encode()
    positions = max(targets.size, math.prod(examples.problem.positions_in(inputs)))
    states = positions * int(part("model", settings.model).states_in_a_position)
    return max(1, room // (states * settings.width))
