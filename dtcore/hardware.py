"""What the device can do, and moving work onto it."""

from typing import Literal

import torch
from torch import Tensor

from dtcore.config import Precision, Settings
from dtcore.data import Examples

# Numbers in a batch's state: what stays in a CPU's cache, or keeps a GPU busy.
STATE_SIZE = {"cpu": 2**18, "cuda": 2**25}
SEQUENCE_FACTOR = 4
"""A recurrent net works on one token at a time, so its batches can be larger."""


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


def batch_size_for(examples: Examples, settings: Settings, device: torch.device) -> int:
    """For work without gradient."""
    room = STATE_SIZE[device.type] * (SEQUENCE_FACTOR if settings.recurrent else 1)
    return max(1, room // (examples[:1].encode()[1].size * settings.width))
