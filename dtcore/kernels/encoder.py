"""A block of transformer layers on an x86 CPU, as one step of autograd.

A small transformer spends most of its time between its matrix products, on heads and norms that are
too short for the CPU's vectors. Here the batch is the last axis in memory, so `encoder.c` does that
work on whole vectors of examples. `products.py` does the products.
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
from dtcore.kernels.plain_modules import are_plain_tensors, is_plain
from dtcore.kernels.products import matmul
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
    if not (weights := _plain_weights(block)):
        return plain(block, state)
    layer: Any = block[0]
    batch, *shape, width = state.shape
    window, head_size = layer.window or max(shape), width // layer.heads
    keys = math.prod(min(side, 2 * window + 1) for side in shape)
    fits = width == len(weights[0]) and all(weight.is_contiguous() for weight in weights)
    if not (fits and (built := library_for(state, weights, keys, head_size))):
        return plain(block, state)

    columns = state.transpose(0, -1)
    if padding := -batch % LANES:
        columns = functional.pad(columns, (0, padding))
    grid = shape if len(shape) == 2 else [1, *shape]
    routines = Routines(
        built,
        rotations(tuple(shape), head_size, state.device) if layer.rotary else None,
        (layer.heads, *grid, columns.shape[-1] // LANES, layer.causal, window),
    )
    flat = columns.reshape(width, -1).contiguous()
    out: Tensor = _FusedBlock.apply(routines, flat, *weights)  # type: ignore[no-untyped-call]
    return out.view(columns.shape)[..., :batch].transpose(0, -1)


def library_for(state: Tensor, weights: list[Any], keys: int, head_size: int) -> ctypes.CDLL | None:
    """Return the compiled `encoder.c` if it applies, and pays for a batch of this size."""
    if not (
        0 < LANES <= 2 * len(state)
        and keys <= MOST_KEYS
        and "encoder" not in fast_paths.switched_off
        and are_plain_tensors(state, *weights)
        # Fused attention is turned off for a second derivative.
        and torch.backends.cuda.flash_sdp_enabled()  # type: ignore[no-untyped-call]
    ):
        return None
    if isinstance(built := _compiled(head_size), str):
        fast_paths.warn(f"The fast transformer could not be built: {built}")
        return None
    return built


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


class Routines(NamedTuple):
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


def refuse_second_derivative() -> None:
    if torch.is_grad_enabled():
        raise RuntimeError("For a second derivative of attention, use torch's `sdpa_kernel(MATH)`.")


class _FusedBlock(torch.autograd.Function):
    """Sublayers and then a norm, on a state `[width, positions * batch]`.

    Each sublayer has six weights, and adds `linear(f(linear(norm(state))))` to the state. `f` is
    attention and GELU in turn.
    """

    @staticmethod
    def forward(ctx: Any, routines: Routines, state: Tensor, *weights: Tensor) -> Tensor:
        saved = []
        for sublayer in range(len(weights) // 6):
            gain, bias, weight_in, bias_in, weight_out, bias_out = weights[6 * sublayer :][:6]
            normed, moments = routines.norm(state, gain, bias)
            hidden = matmul(weight_in, normed).add_(bias_in[:, None])
            if sublayer % 2 == 0:
                activated = torch.empty_like(state)
                routines.attend(hidden, activated)
            else:
                activated = torch.empty_like(hidden)
                routines.call("gelu", hidden, activated, hidden.numel() // LANES)
            saved += [state, moments, normed, hidden, activated]
            state = matmul(weight_out, activated).add_(bias_out[:, None]).add_(state)
        out, moments = routines.norm(state, *weights[-2:])
        ctx.routines, ctx.weight_count = routines, len(weights)
        ctx.save_for_backward(*weights, *saved, state, moments)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative()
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
                routines.attend(hidden, matmul(weight_out.T, grad), hidden_grad)
            else:
                hidden_grad = matmul(weight_out.T, grad)
                routines.call("gelu_back", hidden, hidden_grad, hidden.numel() // LANES)
            state_grad = matmul(weight_in.T, hidden_grad)
            norm_grads = routines.norm_back(state_grad, state, gain, moments, grad)
            in_grads = [matmul(hidden_grad, normed.T), hidden_grad.sum(dim=1)]
            out_grads = [matmul(grad, activated.T), grad.sum(dim=1)]
            weight_grads = norm_grads + in_grads + out_grads + weight_grads
            grad = state_grad
        return None, grad, *weight_grads
