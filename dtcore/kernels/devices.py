"""What the device can do, and moving work onto it."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from dtcore.config import Precision, Settings, TestPrecision
from dtcore.data import Examples
from dtcore.kernels.convolution import weights_fixed
from dtcore.models import model_of

# Numbers in a batch's state: what stays in a CPU's cache, or keeps a GPU busy.
STATE_SIZE = {"cpu": 2**18, "cuda": 2**25}
SEQUENCE_FACTOR = 4
"""A recurrent net works on one token at a time, so its batches can be larger."""
NARROWEST_FOR_AMX = 32
"""The least width at which `benchmarks.speed` finds bfloat16 faster there."""


@cache
def gpu_trouble(index: int = 0) -> str:
    """Why torch cannot use the card, or nothing. It may see one for which it has no kernels."""
    if not torch.cuda.is_available():
        return "It finds no CUDA device or driver."
    try:
        torch.ones(2, device=torch.device("cuda", index)).sum().item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        return f"{cause}. Install a build of torch for the {torch.cuda.get_device_name(index)}."
    return ""


def has_failed(device: torch.device, error: Exception) -> bool:
    """After an error on the device, every later call to it from this process fails."""
    try:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
    except RuntimeError:
        return True
    return isinstance(error, torch.AcceleratorError)


def free_memory(device: torch.device) -> None:
    """Give back what earlier runs took, with the pools of their graphs."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()


def rounds_to_tf32(device: torch.device) -> bool:
    """Whether convolutions in float32 keep only 10 bits of their operands."""
    recent = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return recent and torch.backends.cudnn.conv.fp32_precision == "tf32"  # type: ignore[attr-defined]


@contextmanager
def tuned(wanted: bool) -> Iterator[None]:
    """Let cuDNN time its algorithms on each new shape, which pays where shapes repeat."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, wanted
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is in the hardware. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    flags = torch.cpu.get_capabilities()
    return any(flags.get(flag) for flag in ("avx512_bf16", "amx_bf16"))


def resolved(settings: Settings, device: torch.device, begun_in: str | None = None) -> Settings:
    """The settings with `auto` decided: as the run began, if it has, and else by what is faster."""
    if settings.precision != "auto":
        return settings
    if begun_in in ("float32", "tf32") or not (begun_in or _faster_in_16_bits(settings, device)):
        return replace(settings, precision="float32")
    return replace(settings, precision="bfloat16") if has_bfloat16(device) else settings


def _faster_in_16_bits(settings: Settings, device: torch.device) -> bool:
    """On a CPU, only AMX outruns float32, whose convolution makes fewer multiplications."""
    has_amx = bool(torch.cpu.get_capabilities().get("amx_bf16"))
    suits_amx = settings.width >= NARROWEST_FOR_AMX and not model_of(settings).reads_tokens
    return device.type == "cuda" or (has_amx and suits_amx)


def actual_precision(
    precision: Precision, device: torch.device
) -> Literal["float32", "bfloat16", "float16"]:
    """The precision to train in. GPUs of capability 7 have tensor cores, but only float16."""
    if precision != "auto":
        return precision
    if has_bfloat16(device):
        return "bfloat16"
    tensor_cores = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 7
    return "float16" if tensor_cores else "float32"


def training_in(precision: Precision, device: torch.device) -> torch.autocast:
    actual = actual_precision(precision, device)
    half = torch.float16 if actual == "float16" else torch.bfloat16
    return torch.autocast(device.type, dtype=half, enabled=actual != "float32")


def measuring_in(precision: Precision, device: torch.device) -> torch.autocast:
    """The precision to test in. It is never float16, which a state may outgrow in a long test."""
    overflows = actual_precision(precision, device) == "float16"
    return training_in("float32" if overflows else precision, device)


@contextmanager
def seeded(device: torch.device, *key: int) -> Iterator[None]:
    """Make torch's random numbers depend on `key` alone, and restore them afterwards."""
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        for generator in (
            torch.default_generator,
            *(torch.cuda.default_generators[i] for i in gpus),
        ):
            generator.manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))
        yield


@contextmanager
def in_full_float32() -> Iterator[None]:
    """Keep a GPU's convolutions from rounding to TF32, as they do by default."""
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    finally:
        convolutions.fp32_precision = before


@contextmanager
def measuring(
    network: torch.nn.Module, settings: Settings, precision: TestPrecision
) -> Iterator[None]:
    """Put a net to the test. One that draws random numbers then draws the same each time."""
    device = next(network.parameters()).device
    as_trained = measuring_in(resolved(settings, device).precision, device)
    network.eval()
    with (
        as_trained if precision == "trained" else in_full_float32(),
        weights_fixed(network),
        seeded(device, 0),
    ):
        yield


def moved(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor from the CPU, without waiting for the device."""
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def tensors(examples: Examples, device: torch.device) -> tuple[Tensor, Tensor]:
    inputs, targets = (moved(torch.from_numpy(each), device) for each in examples.encode())
    return inputs, targets.long()


def batch_size_for(examples: Examples, settings: Settings, device: torch.device) -> int:
    """How many examples to take at once where no gradient is needed."""
    room = STATE_SIZE[device.type] * (SEQUENCE_FACTOR if model_of(settings).reads_tokens else 1)
    return max(1, room // (examples[:1].encode()[1].size * settings.width))
