"""A block of transformer layers on an x86 CPU, as one step of autograd.

A small transformer spends most of its time between its matrix products, on heads and norms that are
too short for the CPU's vectors. Here the batch is the last axis in memory, so `encoder.c` does that
work on whole vectors of examples. The products are still torch's.
"""

import ctypes
import math
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dtcore.kernels import fast_paths
from dtcore.kernels.c_compiler import ADVICE, LANES, library

MOST_KEYS = 128
"""Where a position attends to more, torch's attention is as fast."""
WEIGHTS_IN_A_LAYER = 12
_ATTENTION = struct.Struct("4P7l")
"""The C structure of that name."""


class _Work(NamedTuple):
    routines: ctypes.CDLL
    turns: Tensor | None
    sizes: tuple[int, ...]
    """The fields of `Attention` from `heads` to `window`."""

    def call(self, name: str, *given: Tensor | int | None) -> None:
        numbers = (each.data_ptr() if isinstance(each, Tensor) else each or 0 for each in given)
        getattr(self.routines, name)(*map(ctypes.c_long, (*numbers, torch.get_num_threads())))

    def norm(self, state: Tensor, gain: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        out, moments = torch.empty_like(state), state.new_empty(2, state.shape[1])
        self.call("norm", state, gain, bias, out, moments, len(state), state.shape[1] // LANES)
        return out, moments

    def norm_back(
        self, slope: Tensor, state: Tensor, gain: Tensor, moments: Tensor, added: Tensor | None
    ) -> Sequence[Tensor]:
        """`slope` becomes that of the state. Those of the gain and the bias are returned."""
        sums, columns = state.new_empty(2, len(state)), state.shape[1] // LANES
        self.call("norm_back", state, gain, moments, added, slope, sums, len(state), columns)
        return sums.unbind()

    def attend(self, projected: Tensor, mixed: Tensor, slopes: Tensor | None = None) -> None:
        arrays = (
            0 if each is None else each.data_ptr()
            for each in (projected, self.turns, mixed, slopes)
        )
        if not self.routines.attention(
            _ATTENTION.pack(*arrays, *self.sizes, torch.get_num_threads())
        ):
            raise MemoryError


def fused_block(
    state: Tensor,
    weights: Sequence[Tensor],
    heads: int,
    causal: bool,
    window: int | None,
    turns: Tensor | None,
) -> Tensor | None:
    """Layers and then a norm, on `[batch, *positions, width]`, if there is a fast way here.

    `weights` are a weight and a bias for each layer's first norm, projection, merge, second norm,
    widening and narrowing, and then for the last norm. `turns` are the rotary positions.
    """
    (batch, *shape, width), reach = state.shape, window or max(state.shape[1:-1])
    usual = all(
        each.is_cpu and each.dtype == torch.float32 and each.is_contiguous() for each in weights
    )
    usual &= state.is_cpu and state.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    keys = math.prod(min(side, 2 * reach + 1) for side in shape)
    if not (
        usual and LANES and 2 * batch >= LANES and keys <= MOST_KEYS and width == len(weights[0])
    ):
        return None
    if "encoder" in fast_paths.switched_off:
        return None
    if isinstance(routines := _compiled(width // heads), str):
        fast_paths.warn(f"The fast transformer could not be built ({routines}). {ADVICE}")
        return None
    columns = state.transpose(0, -1)
    columns = functional.pad(columns, (0, spare)) if (spare := -batch % LANES) else columns
    sizes = (heads, *[1, *shape][-2:], columns.shape[-1] // LANES, causal, reach)
    out: Tensor = _Block.apply(
        _Work(routines, turns, sizes), columns.reshape(width, -1).contiguous(), *weights
    )  # type: ignore[no-untyped-call]
    return out.view(columns.shape)[..., :batch].transpose(0, -1)


@cache
def _compiled(size: int) -> ctypes.CDLL | str:
    return library("encoder.c", LANES=LANES, MOST_KEYS=MOST_KEYS, SIZE=size)


class _Block(torch.autograd.Function):
    """The state is `[width, positions * batch]`."""

    @staticmethod
    def forward(ctx: Any, work: _Work, state: Tensor, *weights: Tensor) -> Tensor:
        kept = []
        for first in range(0, len(weights) - 2, WEIGHTS_IN_A_LAYER):
            gain1, bias1, project, b1, merge, b2, gain2, bias2, widen, b3, narrow, b4 = weights[
                first : first + WEIGHTS_IN_A_LAYER
            ]
            normed1, moments1 = work.norm(state, gain1, bias1)
            projected, mixed = torch.addmm(b1[:, None], project, normed1), torch.empty_like(state)
            work.attend(projected, mixed)
            between = (state + b2[:, None]).addmm_(merge, mixed)
            normed2, moments2 = work.norm(between, gain2, bias2)
            wide = torch.addmm(b3[:, None], widen, normed2)
            work.call("gelu", wide, active := torch.empty_like(wide), wide.numel() // LANES)
            kept += [
                state,
                moments1,
                normed1,
                projected,
                mixed,
                between,
                moments2,
                normed2,
                wide,
                active,
            ]
            state = (between + b4[:, None]).addmm_(narrow, active)
        out, moments = work.norm(state, *weights[-2:])
        ctx.work, ctx.count = work, len(weights)
        ctx.save_for_backward(*weights, *kept, state, moments)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        work, saved, slope = (
            ctx.work,
            ctx.saved_tensors,
            slope.clone(memory_format=torch.contiguous_format),
        )
        weights, (*kept, state, moments) = saved[: ctx.count], saved[ctx.count :]
        slopes = [*work.norm_back(slope, state, weights[-2], moments, None)]
        for first in reversed(range(0, len(weights) - 2, WEIGHTS_IN_A_LAYER)):
            gain1, project, merge, gain2, widen, narrow = weights[
                first : first + WEIGHTS_IN_A_LAYER : 2
            ]
            (
                *kept,
                state,
                moments1,
                normed1,
                projected,
                mixed,
                between,
                moments2,
                normed2,
                wide,
                active,
            ) = kept
            work.call("gelu_back", wide, of_wide := narrow.T @ slope, wide.numel() // LANES)
            of_norm2 = work.norm_back(
                of_between := widen.T @ of_wide, between, gain2, moments2, slope
            )
            work.attend(
                projected, merge.T @ of_between, of_projected := torch.empty_like(projected)
            )
            of_norm1 = work.norm_back(
                of_state := project.T @ of_projected, state, gain1, moments1, of_between
            )
            slopes[:0] = [
                *(*of_norm1, *_of_linear(of_projected, normed1), *_of_linear(of_between, mixed)),
                *(*of_norm2, *_of_linear(of_wide, normed2), *_of_linear(slope, active)),
            ]
            slope = of_state
        return None, slope, *slopes


def _of_linear(slope: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
    return slope @ given.T, slope.sum(dim=1)
