"""What the convolutional nets share. A string is an image of height 1, kept channels-last."""

import torch
from torch import Tensor, nn


def conv(dimensions: int, channels_in: int, channels_out: int, *, bias: bool = False) -> nn.Conv2d:
    kernel, padding = ((1, 3), (0, 1)) if dimensions == 1 else ((3, 3), (1, 1))
    return nn.Conv2d(channels_in, channels_out, kernel, padding=padding, bias=bias)


def head_widths(dimensions: int, width: int) -> tuple[int, int]:
    return (width, width // 2) if dimensions == 1 else (32, 8)


def channels_last(image: Tensor) -> Tensor:
    return image.contiguous(memory_format=torch.channels_last)
