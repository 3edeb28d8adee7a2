"""What the device can do, and moving work onto it."""

from typing import Literal

import torch
from torch import Tensor

from dtcore.config import Precision
from dtcore.data import Examples


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is in the hardware. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    flags = torch.cpu.get_capabilities()
    return any(flags.get(flag) for flag in ("avx512_bf16", "amx_bf16"))


def actual_precision(precision: Precision, device: torch.device) -> Literal["float32", "bfloat16"]:
    if precision == "auto":
        return "bfloat16" if has_bfloat16(device) else "float32"
    return precision


def computing_in(precision: Precision, device: torch.device) -> torch.autocast:
    """Inside, each float32 weight is cast once, however many iterations use it."""
    half = actual_precision(precision, device) == "bfloat16"
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=half)


def tensors(examples: Examples, device: torch.device) -> tuple[Tensor, Tensor]:
    inputs, targets = examples.encode()
    return torch.from_numpy(inputs).to(device), torch.from_numpy(targets).to(device).long()
