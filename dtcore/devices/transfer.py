"""Moving examples onto the device."""

import torch
from torch import Tensor

from dtcore.data import Examples


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor from the CPU, without waiting for the device."""
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def tensors(examples: Examples, device: torch.device) -> tuple[Tensor, Tensor]:
    """Encode the examples, and return their inputs and targets on the device."""
    inputs, targets = (to_device(torch.from_numpy(array), device) for array in examples.encode())
    return integers_to_long(inputs), integers_to_long(targets)


def integers_to_long(values: Tensor) -> Tensor:
    """Convert tokens and classes to the 64-bit integers that torch needs."""
    return values if values.is_floating_point() else values.long()
