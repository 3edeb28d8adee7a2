"""A block of transformer layers on an x86 CPU, as one step of autograd.

A small transformer spends most of its time between its matrix products, on heads and norms that are
too short for the CPU's vectors. Here the batch is the last axis in memory, so `encoder.c` does that
work on whole vectors of examples. The products are still torch's.
"""

import ctypes
import math
import struct
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.devices import fast_paths
from dtcore.kernels.c_compiler import LANES, library
from dtcore.kernels.convolution import is_plain
from dtcore.networks.attention import rotations
from dtcore.networks.transformer import Block, Layer, Transformer

MOST_KEYS = 128
"""If a position attends to more keys than this, torch's attention is as fast."""
_ATTENTION = struct.Struct("4P7l")
"""The C structure `Attention`."""


def start(plain: Callable[..., Any], network: Transformer, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Put the batch last in memory, so that no iteration has to move the state."""
    state, context = plain(network, inputs)
    if not context.is_cpu:
        return state, context
    moved = context.transpose(0, -1).contiguous().transpose(0, -1)
    return moved if state is context else torch.zeros_like(moved), moved


def forward(plain: Callable[..., Tensor], block: Block, state: Tensor) -> Tensor:
    """Run a block on `[batch, *positions, width]`."""
    weights = _plain_weights(block)
    if not weights or "encoder" in fast_paths.switched_off:
        return plain(block, state)
    layer: Any = block[0]
    batch, *shape, width = state.shape
    window = layer.window or max(shape)
    keys = math.prod(min(side, 2 * window + 1) for side in shape)
    if not (
        0 < LANES <= 2 * batch
        and keys <= MOST_KEYS
        and width == len(weights[0])
        and all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in (state, *weights))
        and all(weight.is_contiguous() for weight in weights)
        and not torch.is_autocast_enabled("cpu")
        # Fused attention is turned off for a second derivative.
        and torch.backends.cuda.flash_sdp_enabled()  # type: ignore[no-untyped-call]
    ):
        return plain(block, state)
    head_size = width // layer.heads
    if isinstance(built := _compiled(head_size), str):
        fast_paths.warn(f"The fast transformer could not be built: {built}")
        return plain(block, state)

    columns = state.transpose(0, -1)
    if padding := -batch % LANES:
        columns = functional.pad(columns, (0, padding))
    grid = shape if len(shape) == 2 else [1, *shape]
    routines = _Routines(
        built,
        rotations(tuple(shape), head_size, state.device) if layer.rotary else None,
        (layer.heads, *grid, columns.shape[-1] // LANES, layer.causal, window),
    )
    flat = columns.reshape(width, -1).contiguous()
    out: Tensor = _FusedBlock.apply(routines, flat, *weights)  # type: ignore[no-untyped-call]
    return out.view(columns.shape)[..., :batch].transpose(0, -1)


def _plain_weights(block: Block) -> list[Any]:
    """Return each module's weight and bias in order, or `[]` if a module has been changed."""
    *layers, norm = block
    modules = [*(module for layer in layers for module in layer.children()), norm]
    kinds = [nn.LayerNorm, nn.Linear, nn.Linear] * 2 * len(layers) + [nn.LayerNorm]
    if len(kinds) != len(modules) or not all(map(is_plain, modules, kinds)):
        return []
    if not all(is_plain(layer, Layer) for layer in layers):
        return []
    return [weight for module in modules for weight in (module.weight, module.bias)]


@cache
def _compiled(head_size: int) -> ctypes.CDLL | str:
    return library("encoder.c", LANES=LANES, MOST_KEYS=MOST_KEYS, SIZE=head_size)


class _Routines(NamedTuple):
    """The functions of `encoder.c`, for one shape of state."""

    library: ctypes.CDLL
    rotations: Tensor | None
    sizes: tuple[int, ...]
    """The fields of `Attention` from `heads` to `window`."""

    def call(self, name: str, *arguments: Tensor | int | None) -> None:
        numbers = (*map(_for_c, arguments), torch.get_num_threads())
        getattr(self.library, name)(*map(ctypes.c_long, numbers))

    def norm(self, state: Tensor, gain: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        out, moments = torch.empty_like(state), state.new_empty(2, state.shape[1])
        self.call("norm", state, gain, bias, out, moments, len(state), state.shape[1] // LANES)
        return out, moments

    def norm_back(
        self, grad: Tensor, state: Tensor, gain: Tensor, moments: Tensor, added: Tensor | None
    ) -> list[Tensor]:
        """Overwrite `grad` with the state's gradient, and return those of the gain and the bias."""
        sums, columns = state.new_empty(2, len(state)), state.shape[1] // LANES
        self.call("norm_back", state, gain, moments, added, grad, sums, len(state), columns)
        return list(sums.unbind())

    def attend(self, projected: Tensor, mixed: Tensor, grads: Tensor | None = None) -> None:
        arrays = map(_for_c, (projected, self.rotations, mixed, grads))
        job = _ATTENTION.pack(*arrays, *self.sizes, torch.get_num_threads())
        if not self.library.attention(job):
            raise MemoryError


def _for_c(argument: Tensor | int | None) -> int:
    return argument.data_ptr() if isinstance(argument, Tensor) else argument or 0


class _FusedBlock(torch.autograd.Function):
    """Sublayers and then a norm, on a state `[width, positions * batch]`.

    Each sublayer has six weights, and adds `linear(f(linear(norm(state))))` to the state. `f` is
    attention and GELU in turn.
    """

    @staticmethod
    def forward(ctx: Any, routines: _Routines, state: Tensor, *weights: Tensor) -> Tensor:
        saved = []
        for sublayer in range(len(weights) // 6):
            gain, bias, weight_in, bias_in, weight_out, bias_out = weights[6 * sublayer :][:6]
            normed, moments = routines.norm(state, gain, bias)
            hidden = torch.addmm(bias_in[:, None], weight_in, normed)
            if sublayer % 2 == 0:
                activated = torch.empty_like(state)
                routines.attend(hidden, activated)
            else:
                activated = torch.empty_like(hidden)
                routines.call("gelu", hidden, activated, hidden.numel() // LANES)
            saved += [state, moments, normed, hidden, activated]
            state = (state + bias_out[:, None]).addmm_(weight_out, activated)
        out, moments = routines.norm(state, *weights[-2:])
        ctx.routines, ctx.weight_count = routines, len(weights)
        ctx.save_for_backward(*weights, *saved, state, moments)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "For a second derivative of attention, use torch's `sdpa_kernel(MATH)`."
            )
        routines, tensors = ctx.routines, ctx.saved_tensors
        weights = tensors[: ctx.weight_count]
        *saved, state, moments = tensors[ctx.weight_count :]
        grad = grad.clone(memory_format=torch.contiguous_format)
        weight_grads = routines.norm_back(grad, state, weights[-2], moments, None)
        for sublayer in reversed(range(len(weights) // 6)):
            gain, _, weight_in, _, weight_out, _ = weights[6 * sublayer :][:6]
            state, moments, normed, hidden, activated = saved[5 * sublayer :][:5]
            if sublayer % 2 == 0:
                hidden_grad = torch.empty_like(hidden)
                routines.attend(hidden, weight_out.T @ grad, hidden_grad)
            else:
                hidden_grad = weight_out.T @ grad
                routines.call("gelu_back", hidden, hidden_grad, hidden.numel() // LANES)
            state_grad = weight_in.T @ hidden_grad
            norm_grads = routines.norm_back(state_grad, state, gain, moments, grad)
            in_grads = [hidden_grad @ normed.T, hidden_grad.sum(dim=1)]
            out_grads = [grad @ activated.T, grad.sum(dim=1)]
            weight_grads = norm_grads + in_grads + out_grads + weight_grads
            grad = state_grad
        return None, grad, *weight_grads
