"""Speeding up torch's own linear layers and convolutions on a CPU, in ours and in users' nets.

A layer is changed only during an update or a test, so a net that a user takes away is plain torch.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.kernels import products, winograd
from dtcore.kernels.chain import Link, run_chain
from dtcore.kernels.plain_modules import StandIn, are_plain_tensors

FEWEST_TERMS, FEWEST_MULTIPLICATIONS = 256, 2**22
"""A smaller convolution does not repay moving its channels last and back. An output's terms are
its input channels times the kernel's taps."""


@contextmanager
def torch_layers_sped_up(network: nn.Module) -> Iterator[None]:
    changed, on_cpu = [], next(network.parameters()).is_cpu
    for layer in network.modules() if on_cpu else ():
        if "forward" not in vars(layer) and (faster := _stand_in_for(layer)):
            vars(layer)["forward"] = faster
            changed.append(layer)
    try:
        yield
    finally:
        for layer in changed:
            if isinstance(layer.forward, StandIn):
                del vars(layer)["forward"]


def _stand_in_for(layer: nn.Module) -> StandIn | None:
    if type(layer) is nn.Linear:
        return StandIn(products.linear, layer)
    if type(layer) is nn.Conv1d or type(layer) is nn.Conv2d:
        return StandIn(_convolve, layer, _LatestKernel())
    return None


class _LatestKernel:
    """A prepared kernel, which is used again while its weights are the very same."""

    _kernel: winograd.Winograd | None = None
    _made_from: tuple[Tensor, Tensor, bool] | None = None

    def of(self, weight: Tensor) -> winograd.Winograd | None:
        has_gradient = torch.is_grad_enabled() and weight.requires_grad
        if self._made_from:
            source, values, had_gradient = self._made_from
            if source is weight and had_gradient == has_gradient and torch.equal(values, weight):
                return self._kernel
        self._made_from = weight, weight.detach().clone(), has_gradient
        self._kernel = winograd.prepared(weight if weight.dim() == 4 else weight[:, :, None])
        return self._kernel

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy of the layer prepares its own kernel."""
        return _LatestKernel, ()


def _convolve(conv: nn.Conv1d | nn.Conv2d, latest: _LatestKernel, input: Tensor) -> Tensor:
    """Return Winograd's convolution if it applies, in the memory layout that torch would give."""
    weight, bias = conv.weight, conv.bias
    if not (_suits_winograd(conv, input) and (kernel := latest.of(weight))):
        return type(conv).forward(conv, input)  # type: ignore[arg-type]
    if input.dim() == 4 and not (input.is_contiguous() and weight.is_contiguous()):
        out = run_chain([Link(kernel, None, relu=False)], input)
        return out if bias is None else out.add_(bias[:, None, None])
    batch, _, *positions = input.shape
    pixels = _transposed(input.flatten(2)).view(batch, -1, positions[-1], kernel.inputs)
    out = run_chain([Link(kernel, None, relu=False)], pixels.permute(0, 3, 1, 2))
    out = out.permute(0, 2, 3, 1).flatten(1, 2)
    return _transposed(out if bias is None else out + bias).view(batch, -1, *positions)


def _transposed(matrices: Tensor) -> Tensor:
    """Copy `[count, rows, columns]` as `[count, columns, rows]`.

    A shuffle of channels is that very copy, and torch does it four times as fast as `contiguous`.
    """
    count, rows, columns = matrices.shape
    as_pixels = matrices.contiguous().view(1, count, 1, rows * columns).permute(0, 3, 1, 2)
    shuffled = functional.channel_shuffle(as_pixels, rows)
    return shuffled.permute(0, 2, 3, 1).contiguous().view(count, columns, rows)


def _suits_winograd(conv: nn.Conv1d | nn.Conv2d, image: Tensor) -> bool:
    weight = conv.weight
    ones = (1,) * (weight.dim() - 2)
    return (
        weight.numel() >= FEWEST_TERMS * weight.shape[0]
        and image.numel() * weight.numel() >= FEWEST_MULTIPLICATIONS * weight.shape[1]
        and are_plain_tensors(image, weight, conv.bias)
        and image.dim() == weight.dim()
        and image.shape[1] == weight.shape[1]
        and set(weight.shape[2:]) == {3}
        and (conv.stride, conv.dilation, conv.groups) == (ones, ones, 1)
        and conv.padding in (ones, "same")
        and conv.padding_mode == "zeros"
        and (image.is_contiguous() or image.is_contiguous(memory_format=torch.channels_last))
    )
