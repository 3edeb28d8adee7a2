"""The convolution that the built-in nets use. A string is an image of height 1, channels last."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeGuard, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.kernels import winograd
from dtcore.kernels.chain import Addend, Link, fit_together, through
from dtcore.kernels.resting import MOST_LAYERS, Resting

Convolve = Callable[[Tensor, Tensor | None, bool], Tensor]
Layers = Iterable[tuple[nn.Module, Addend]]
Kind = TypeVar("Kind", bound=nn.Module)


class Conv(nn.Conv2d):
    """Kernel 3, then an addition and a ReLU if asked for, in the device's fastest way."""

    _kept: list[Convolve] | None = None
    """Within `weights_fixed`, a place for the prepared kernel."""

    def __init__(
        self, dimensions: int, inputs: int, outputs: int, *, relu: bool = False, bias: bool = False
    ) -> None:
        kernel, padding = ((1, 3), (0, 1)) if dimensions == 1 else ((3, 3), (1, 1))
        super().__init__(inputs, outputs, kernel, padding=padding, bias=bias)
        self.relu = relu

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kept"}

    def kernel(self) -> Tensor:
        return self.weight

    def prepare(self) -> None:
        """Cast or transform the kernel once for all the iterations of a pass, if that is safe."""
        if self._kept is not None:
            self._kept[:] = [self._prepared()]

    def forward(self, image: Tensor, added: Tensor | None = None) -> Tensor:
        if image.dim() == 3 and self.kernel_size[0] == 1:  # Strings, as `Conv1d` takes them.
            return self.forward(image[:, :, None], None if added is None else added[:, :, None])[
                :, :, 0
            ]
        return (self._kept[0] if self._kept else self._prepared())(image, added, self.relu)

    def _prepared(self) -> Convolve:
        kernel, device = self.kernel(), self.weight.device.type
        if not kernel.is_meta and torch.is_autocast_enabled(device):
            kernel = kernel.to(torch.get_autocast_dtype(device))
        fast = winograd.prepared(kernel) if self.bias is None else None
        return fast or partial(_direct, kernel, self.bias)


def fused(layers: Layers, times: int = 1) -> Callable[..., Tensor] | None:
    """One function of an image and a context for all these layers in turn, if one is fast."""
    links = linked(layers)
    return (
        partial(through, links * times) if links and fit_together(links * min(times, 2)) else None
    )


def linked(layers: Layers) -> list[Link]:
    """It is empty unless every layer is a prepared Winograd convolution."""
    links = []
    for layer, adds in layers:
        kept = vars(layer).get("_kept") if is_plain(layer, Conv) else None
        if not (kept and isinstance(kept[0], winograd.Winograd)):
            return []
        links.append(Link(kept[0], adds, vars(layer)["relu"]))
    return links


def resting(step: Layers, head: Layers) -> "partial[Resting] | None":
    """`Resting` with these layers, if they are as `fused` needs them."""
    looped, last = linked(step), linked(head)
    fits = 0 < len(looped) <= MOST_LAYERS and last and fit_together(looped * 2 + last)
    return partial(Resting, looped, last) if fits else None


def is_plain(module: nn.Module, kind: type[Kind]) -> TypeGuard[Kind]:
    """Whether calling it does no more than that class's own code, so that a chain may stand in."""
    hooks = (module._forward_hooks, module._forward_pre_hooks, module._backward_hooks)
    return type(module) is kind and not any(hooks) and "forward" not in vars(module)


@contextmanager
def weights_fixed(network: nn.Module) -> Iterator[None]:
    """Promise that no weight changes between a `start` and its steps, so kernels may be kept.

    Anywhere else, each convolution prepares its kernel anew, and so can never use a stale one.
    """
    convolutions = [module for module in network.modules() if isinstance(module, Conv)]
    for each in convolutions:
        vars(each)["_kept"] = []
    try:
        yield
    finally:
        for each in convolutions:
            vars(each).pop("_kept", None)


def _direct(
    kernel: Tensor, bias: Tensor | None, image: Tensor, added: Tensor | None, relu: bool
) -> Tensor:
    """cuDNN has one call for all three, but that turns a NaN into 0, and hides a divergence."""
    out = functional.conv2d(image, kernel, bias, padding=(kernel.shape[2] // 2, 1))
    out = out if added is None else out.add_(added)
    return out.relu_() if relu else out


def channels_last(image: Tensor) -> Tensor:
    return image.contiguous(memory_format=torch.channels_last)
