"""Normal noise that is made on the device, yet is the same on every device and in every batch.

Each number is a hash of its example's key and its place, passed through the inverse of the normal
distribution. torch's generators would need one call for each example, and differ between devices.
"""

import math
import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dtcore.devices.transfer import to_device


def normal_noise(keys: Sequence[Sequence[int]], shape: torch.Size, device: torch.device) -> Tensor:
    """Return noise of the shape `[len(keys), *shape]`. Each key is a few whole numbers."""
    checksums = np.array([zlib.crc32(np.array(key, "<i8").tobytes()) for key in keys], np.uint32)
    seeds = to_device(_mixed(torch.from_numpy(checksums.view(np.int32))), device)
    places = _mixed(torch.arange(shape.numel(), dtype=torch.int32, device=device))
    bits = _mixed(seeds[:, None] ^ places) >> 9  # 23 bits, so that float32 can hold a half more.
    uniform = bits.float().add_(0.5).mul_(2.0**-22)  # Between -1 and 1.
    return uniform.erfinv_().mul_(math.sqrt(2)).view(len(keys), *shape)


def _mixed(bits: Tensor) -> Tensor:
    """Hash 32-bit integers in place, as MurmurHash3 ends. The masks undo the sign of a shift."""
    bits.bitwise_xor_((bits >> 16).bitwise_and_(0xFFFF)).mul_(0x85EBCA6B - 2**32)
    bits.bitwise_xor_((bits >> 13).bitwise_and_(0x7FFFF)).mul_(0xC2B2AE35 - 2**32)
    return bits.bitwise_xor_((bits >> 16).bitwise_and_(0xFFFF))
