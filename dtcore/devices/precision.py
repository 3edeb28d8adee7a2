"""Choosing the floating-point precision that a run trains and is tested in."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import torch

from dtcore.config import Settings
from dtcore.problems import SequenceProblem, problem_of

Arithmetic = Literal["float32", "bfloat16", "float16"]

NARROWEST_FOR_AMX = 32
"""The least width at which `benchmarks.speed` finds bfloat16 faster on a CPU with AMX."""


def has_bfloat16(device: torch.device) -> bool:
    """Check for bfloat16 in hardware. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(_cpu_flags() & {"avx512_bf16", "amx_bf16"})


@cache
def _cpu_flags() -> set[str]:
    cpuinfo = Path("/proc/cpuinfo")  # Only Linux has it.
    return set(cpuinfo.read_text().split()) if cpuinfo.exists() else set()


def arithmetic_for(settings: Settings, device: torch.device, begun_in: str = "") -> Arithmetic:
    """Choose the training precision. `auto` keeps to `begun_in`, or else takes the faster one."""
    if settings.precision != "auto":
        return settings.precision
    if begun_in == "float32" or not (begun_in or _faster_in_16_bits(settings, device)):
        return "float32"
    if has_bfloat16(device):
        return "bfloat16"
    tensor_cores = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 7
    return "float16" if tensor_cores else "float32"


def _faster_in_16_bits(settings: Settings, device: torch.device) -> bool:
    """On a CPU, only AMX beats float32, in which Winograd's convolution saves multiplications."""
    if device.type == "cuda":
        return True
    is_sequence = isinstance(problem_of(settings), SequenceProblem)
    return "amx_bf16" in _cpu_flags() and settings.width >= NARROWEST_FOR_AMX and not is_sequence


def with_test_precision(settings: Settings, trained_in: Arithmetic) -> Settings:
    """Set the precision for a test. It is never float16, which a long test may overflow."""
    return replace(settings, precision="bfloat16" if trained_in == "bfloat16" else "float32")


def autocast_to(arithmetic: str, device: torch.device) -> torch.autocast:
    half = torch.float16 if arithmetic == "float16" else torch.bfloat16
    return torch.autocast(device.type, dtype=half, enabled=arithmetic != "float32")
