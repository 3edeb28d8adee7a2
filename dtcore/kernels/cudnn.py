"""A convolution, an addition and a ReLU as one call to cuDNN, which torch cannot differentiate."""

from typing import Any

import torch
from torch import Tensor

_ONES = (1, 1)


def takes(image: Tensor, weight: Tensor) -> bool:
    """cuDNN fuses only what suits its tensor cores."""
    aligned = weight.shape[0] % 8 == weight.shape[1] % 8 == 0
    return image.is_cuda and torch.version.hip is None and aligned and image.dtype == weight.dtype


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
