"""Moving examples onto the device."""

import torch
from torch import Tensor

from dtcore.data import Examples


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor from the CPU, without waiting for the device."""
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def tensors(examples: Examples, device: torch.device) -> tuple[Tensor, Tensor]:
    inputs, targets = (to_device(torch.from_numpy(each), device) for each in examples.encode())
    return for_torch(inputs), for_torch(targets)


def for_torch(values: Tensor) -> Tensor:
    """Tokens and classes become the 64-bit numbers that torch wants."""
    return values if values.is_floating_point() else values.long()
