"""What the convolutional nets share. A string is an image of height 1, kept channels-last."""

import torch
from torch import Tensor, nn

from dtcore.networks.base import Network


class Convolutional(Network):
    dimensions: int
    pairs: nn.ModuleList
    """Of blocks: one for each of the first iterations, and the last for all that follow."""
    head: nn.Module

    def as_image(self, inputs: Tensor) -> Tensor:
        return inputs.unsqueeze(2) if self.dimensions == 1 else inputs

    def through_blocks(self, state: Tensor, done: int) -> Tensor:
        following: Tensor = self.pairs[min(done, len(self.pairs) - 1)](state)
        return following

    def read(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(state).float()
        return logits.squeeze(2) if self.dimensions == 1 else logits


def conv(dimensions: int, channels_in: int, channels_out: int, *, bias: bool = False) -> nn.Conv2d:
    kernel, padding = ((1, 3), (0, 1)) if dimensions == 1 else ((3, 3), (1, 1))
    return nn.Conv2d(channels_in, channels_out, kernel, padding=padding, bias=bias)


def head_widths(dimensions: int, width: int) -> tuple[int, int]:
    return (width, width // 2) if dimensions == 1 else (32, 8)


def channels_last(image: Tensor) -> Tensor:
    return image.contiguous(memory_format=torch.channels_last)
