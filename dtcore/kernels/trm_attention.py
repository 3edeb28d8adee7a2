"""TRM's attention by the looped transformer's C code, where its heads are too short for torch's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.kernels.c_compiler import LANES
from dtcore.kernels.encoder import Routines, library_for, refuse_second_derivative
from dtcore.kernels.plain_modules import is_plain
from dtcore.kernels.products import matmul
from dtcore.networks.attention import rotations
from dtcore.networks.trm import RotaryAttention

LONGEST_HEAD = 16


def forward(plain: Callable[..., Tensor], attention: RotaryAttention, h: Tensor) -> Tensor:
    batch, positions, width = h.shape
    head_size, layers = width // attention.heads, (attention.project, attention.merge)
    weights = [
        layer.weight for layer in layers if is_plain(layer, nn.Linear) and layer.bias is None
    ]
    fits = head_size <= LONGEST_HEAD and len(weights) == 2 and len(weights[0]) == 3 * width
    if not (fits and (built := library_for(h, weights, positions, head_size))):
        return plain(attention, h)
    rows = functional.pad(h.transpose(0, 1), (0, 0, 0, -batch % LANES))  # [positions, batch, width]
    sizes = attention.heads, 1, positions, rows.shape[1] // LANES, False, positions
    routines = Routines(built, rotations((positions,), head_size, h.device), sizes)
    projected = matmul(weights[0], rows.flatten(0, 1).T)
    mixed = _Attention.apply(routines, projected)  # type: ignore[no-untyped-call]
    merged: Tensor = mixed.T @ weights[1].T
    return merged.view(positions, rows.shape[1], -1)[:, :batch].transpose(0, 1)


class _Attention(torch.autograd.Function):
    """Takes `[3 * width, positions * batch]` to `[width, positions * batch]`."""

    @staticmethod
    def forward(ctx: Any, routines: Routines, projected: Tensor) -> Tensor:
        mixed = projected.new_empty(len(projected) // 3, projected.shape[1])
        routines.attend(projected, mixed)
        ctx.routines = routines
        ctx.save_for_backward(projected)
        return mixed

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        refuse_second_derivative()
        (projected,) = ctx.saved_tensors
        projected_grad = torch.empty_like(projected)
        ctx.routines.attend(projected, grad.contiguous(), projected_grad)
        return None, projected_grad
