"""Matrix products by oneDNN, which comes with torch.

For float32, torch itself calls Intel's MKL, which leaves half of an AMD CPU's vector width unused.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dtcore.devices import fast_paths
from dtcore.kernels.c_compiler import LANES
from dtcore.kernels.plain_modules import are_plain_tensors

FEWEST_MULTIPLICATIONS, SHORTEST_SIDE = 2**21, 16
"""A smaller or thinner product does not repay the time that calling oneDNN takes."""


def pays(rows: int, weight: Tensor) -> bool:
    """Whether oneDNN is to multiply so many rows by this matrix."""
    return (
        rows * weight.numel() >= FEWEST_MULTIPLICATIONS
        and min(rows, *weight.shape) >= SHORTEST_SIDE
        and "products" not in fast_paths.switched_off
        and LANES > 0
        and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    )


def matmul(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `left @ right + bias`, for plain tensors. `bias` has a number for each column."""
    if not pays(left.shape[0], right):
        return left @ right if bias is None else torch.addmm(bias, left, right)
    if torch.is_grad_enabled():
        product: Tensor = _Product.apply(left, right, bias)  # type: ignore[no-untyped-call]
        return product
    return _by_onednn(left, right, bias)


def linear(layer: nn.Linear, input: Tensor) -> Tensor:
    """Stand in for the `forward` of torch's own layer, whose argument has this name."""
    weight, bias = layer.weight, layer.bias
    rows = input.numel() // max(1, weight.shape[-1])
    if not (pays(rows, weight) and are_plain_tensors(input, weight, bias)):
        return nn.functional.linear(input, weight, bias)
    return matmul(input.reshape(-1, input.shape[-1]), weight.T, bias).view(*input.shape[:-1], -1)


def along_first_axis(plain: Callable[..., Tensor], layer: nn.Linear, inputs: Tensor) -> Tensor:
    """The fast path of the layers of `peers`."""
    weight, columns = layer.weight, inputs.flatten(1)
    if not (pays(columns.shape[1], weight) and are_plain_tensors(inputs, weight)):
        return plain(layer, inputs)
    return matmul(weight, columns).add_(layer.bias[:, None]).view(-1, *inputs.shape[1:])


def _by_onednn(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    if left.shape[1] != right.shape[0]:
        return left @ right  # For torch's own error.
    if not (right.is_contiguous() or right.T.is_contiguous()):  # oneDNN is slow on other layouts.
        right = right.contiguous()
    bias = None if bias is None else bias.contiguous()
    out: Tensor = torch.ops.mkldnn._linear_pointwise.default(left, right.T, bias, "none", [], "")
    return out


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
        for_left, for_right, _ = ctx.needs_input_grad
        ctx.save_for_backward(left if for_right else None, right if for_left else None)
        ctx.right_is_transposed = not right.is_contiguous()
        return _by_onednn(left, right, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        left, right = ctx.saved_tensors
        left_grad = None if right is None else matmul(grad, right.T)
        right_grad = None
        if left is not None:  # Lay the gradient out as its matrix is, so that adding it is quick.
            right_grad = matmul(grad.T, left).T if ctx.right_is_transposed else matmul(left.T, grad)
        return left_grad, right_grad, grad.sum(dim=0) if ctx.needs_input_grad[2] else None
