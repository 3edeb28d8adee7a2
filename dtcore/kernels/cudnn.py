"""A convolution, an addition and a ReLU as one call to cuDNN, which torch cannot differentiate."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

from dtcore.kernels import fast_paths

TOLERANCE = 0.02
"""The plain way rounds twice, and bfloat16 keeps 8 bits."""
_ONES = (1, 1)

faults: dict[Hashable, str] = {}
"""For each kind of call that was tried: what is wrong with it, or nothing."""


def takes(image: Tensor, weight: Tensor) -> bool:
    """cuDNN fuses only what suits its tensor cores."""
    aligned = weight.shape[0] % 8 == weight.shape[1] % 8 == 0
    suits = aligned and image.dtype == weight.dtype and "fused" not in fast_paths.switched_off
    return suits and has_cudnn(image)


def has_cudnn(image: Tensor) -> bool:
    return image.is_cuda and torch.version.hip is None


def rectified(
    image: Tensor, weight: Tensor, added: Tensor | None, zeros: Tensor, plain: Callable[[], Tensor]
) -> Tensor:
    """The fused call, whose first result for a shape must be `plain`'s. Otherwise it is `plain`."""
    kind = (image.device, image.dtype, image.shape[1:], weight.shape, added is None)
    if not faults.get(kind):
        try:
            out: Tensor = Rectified.apply(image, weight, added, zeros)  # type: ignore[no-untyped-call]
            if kind not in faults:
                with torch.no_grad():
                    expected = plain()
                agrees = fast_paths.agrees(out, expected, TOLERANCE * fast_paths.length(expected))
                faults[kind] = "" if agrees else fast_paths.DIFFERS
        except RuntimeError as error:  # cuDNN has no engine for some shapes.
            faults[kind] = fast_paths.why_it_failed(error)
        if not faults[kind]:
            return out
    fast_paths.warn(f"cuDNN's fused convolution is not used for a layer: {faults[kind]}.")
    return plain()


class Rectified(torch.autograd.Function):
    """`relu(conv(image) + added)`. cuDNN wants a bias, so it is given `zeros`."""

    @staticmethod
    def forward(
        ctx: Any, image: Tensor, weight: Tensor, added: Tensor | None, zeros: Tensor
    ) -> Tensor:
        geometry = ctx.geometry = _ONES, (weight.shape[2] // 2, 1), _ONES  # Stride, pad, dilation.
        if added is None:
            out = torch.cudnn_convolution_relu(image, weight, zeros, *geometry, 1)
        else:
            out = torch.cudnn_convolution_add_relu(image, weight, added, 1, zeros, *geometry, 1)
        ctx.save_for_backward(image, weight, out)
        return out

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (image, weight, out), needed = ctx.saved_tensors, ctx.needs_input_grad
        upstream = torch.ops.aten.threshold_backward.default(upstream, out, 0)
        of_image, of_weight, _ = torch.ops.aten.convolution_backward.default(
            upstream, image, weight, None, *ctx.geometry, False, (0, 0), 1, (*needed[:2], False)
        )
        return of_image, of_weight, upstream if needed[2] else None, None
