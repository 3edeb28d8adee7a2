"""The convolution that the built-in nets use. A string is an image of height 1, channels last."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.kernels import cudnn, winograd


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


def channels_last(image: Tensor) -> Tensor:
    return image.contiguous(memory_format=torch.channels_last)
