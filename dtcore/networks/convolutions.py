"""What the convolutional nets share. A string is an image of height 1, kept channels-last."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.networks import cudnn, winograd
from dtcore.networks.base import Network
from dtcore.problems import problem_of


class Conv(nn.Conv2d):
    """Kernel 3, then an addition and a ReLU if asked for, in the device's fastest way."""

    _convolve: Callable[[Tensor, Tensor | None, bool], Tensor] | None = None

    def __init__(
        self, dimensions: int, inputs: int, outputs: int, *, relu: bool = False, bias: bool = False
    ) -> None:
        kernel, padding = ((1, 3), (0, 1)) if dimensions == 1 else ((3, 3), (1, 1))
        super().__init__(inputs, outputs, kernel, padding=padding, bias=bias)
        self.relu = relu

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_convolve"}

    def kernel(self) -> Tensor:
        return self.weight

    def prepare(self) -> None:
        """Cast or transform the kernel, once for all the iterations of a pass."""
        kernel, device = self.kernel(), self.weight.device.type
        if torch.is_autocast_enabled(device):
            kernel = kernel.to(torch.get_autocast_dtype(device))
        fast = winograd.prepared(kernel) if self.bias is None else None
        self._convolve = fast or _Direct(kernel, self.bias)

    def forward(self, image: Tensor, added: Tensor | None = None) -> Tensor:
        return (self._convolve or _Direct(self.kernel(), self.bias))(image, added, self.relu)


class _Direct:
    def __init__(self, kernel: Tensor, bias: Tensor | None) -> None:
        self.kernel, self.bias, self.zeros = kernel, bias, kernel.new_zeros(len(kernel))

    def __call__(self, image: Tensor, added: Tensor | None, relu: bool) -> Tensor:
        kernel = self.kernel
        if relu and self.bias is None and cudnn.takes(image, kernel):
            operands = (
                channels_last(image),
                kernel,
                None if added is None else channels_last(added),
            )
            out: Tensor = cudnn.Rectified.apply(*operands, self.zeros)  # type: ignore[no-untyped-call]
            return out
        out = functional.conv2d(image, kernel, self.bias, padding=(kernel.shape[2] // 2, 1))
        out = out if added is None else out.add_(added)
        return out.relu_() if relu else out


class Convolutional(Network):
    replayable = True
    pairs: nn.ModuleList
    """Of blocks: one for each of the first iterations, and the last for all that follow."""
    head: nn.Module

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        problem, side = problem_of(settings), settings.patch_size
        self.dimensions = problem.dimensions
        self.patch = (1, side) if problem.dimensions == 1 else (side, side)
        self.channels_in = problem.channels * side**problem.dimensions
        self.channels_out = problem.classes * side**problem.dimensions

    def begin_pass(self, inputs: Tensor) -> Tensor:
        """Prepare every convolution, and return the inputs as an image of patches."""
        for module in self.modules():
            if isinstance(module, Conv):
                module.prepare()
        return _to_patches(inputs.unsqueeze(2) if self.dimensions == 1 else inputs, *self.patch)

    def stage(self, done: int) -> int:
        return min(done, len(self.pairs) - 1)

    def through_blocks(self, state: Tensor, done: int) -> Tensor:
        following: Tensor = self.pairs[self.stage(done)](state)
        return following

    def read(self, state: Tensor) -> Tensor:
        logits: Tensor = _from_patches(self.head(state).float(), *self.patch)
        return logits.squeeze(2) if self.dimensions == 1 else logits

    def features(self, state: Tensor, scored: Tensor | None) -> Tensor:
        """A patch is scored if any of its positions is."""
        if scored is not None:
            image = scored.reshape(len(scored), 1, -1, scored.shape[-1])
            scored = _to_patches(image, *self.patch).any(dim=1)
        return super().features(state, scored)


def _to_patches(image: Tensor, tall: int, wide: int) -> Tensor:
    """`[batch, channels, y, x]` to `[batch, channels * tall * wide, y / tall, x / wide]`."""
    split = image.reshape(*image.shape[:2], -1, tall, image.shape[3] // wide, wide)
    return split.permute(0, 1, 3, 5, 2, 4).flatten(1, 3) if wide > 1 else image


def _from_patches(image: Tensor, tall: int, wide: int) -> Tensor:
    split = image.reshape(len(image), -1, tall, wide, *image.shape[2:]).permute(0, 1, 4, 2, 5, 3)
    return split.flatten(4, 5).flatten(2, 3) if wide > 1 else image


def channels_last(image: Tensor) -> Tensor:
    return image.contiguous(memory_format=torch.channels_last)
