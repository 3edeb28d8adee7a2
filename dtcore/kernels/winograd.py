"""Winograd's convolution for x86 CPUs, which `winograd.c` computes and `chain.py` strings together.

Where the C cannot be compiled, nets use torch's convolution, which differs only in rounding.
"""

import math
import struct
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dtcore.devices import fast_paths
from dtcore.kernels.c_compiler import LANES, library

Routine = Any
"""The C function `convolve`."""

FEWEST_CHANNELS = 8
"""A net that is narrower throughout does too little work to repay the time to compile."""
NARROWEST_FOR_THREADS = 64
"""With fewer channels, threads lose more by passing each other points than they gain."""

_CONVOLUTION = struct.Struct("6P7l")
"""The C structure `Convolution`."""
_P, _Q = 5 / 8, 3 / 2
"""Where the polynomials are evaluated. The usual 1 and 2 round about twice as badly."""
_FINITE = (0, _P, -_P, _Q, -_Q)
_G = torch.tensor(
    [[p**tap / math.prod(p - q for q in _FINITE if q != p) for tap in range(3)] for p in _FINITE]
    + [[0, 0, 1]],
    dtype=torch.float32,
)
_TO_POINTS = {1: _G, 2: torch.kron(_G, _G)}
"""The matrix from a kernel's taps to the points of a tile, for a string and for a grid."""


@cache
def compiled(dimensions: int, lanes: int) -> Routine | str:
    """Return the C routine, or the reason why it could not be built."""
    built = library("winograd.c", DIMENSIONS=dimensions, LANES=lanes, P=f"{_P}f", Q=f"{_Q}f")
    return built if isinstance(built, str) else built.convolve


def prepared(weight: Tensor) -> "Winograd | None":
    """Prepare a kernel `[out, in, 1 or 3, 3]`, or return None if this path does not apply."""
    if not weight.is_cpu or weight.dtype != torch.float32 or "winograd" in fast_paths.switched_off:
        return None
    if not LANES or max(weight.shape[:2]) < FEWEST_CHANNELS:
        return None
    routine = compiled(1 if weight.shape[2] == 1 else 2, LANES)
    if isinstance(routine, str):
        fast_paths.warn(f"The fast convolution could not be built, so torch's is used: {routine}")
        return None
    return Winograd(weight, routine)


class Winograd:
    """A kernel made ready for one forward and one backward pass, which may use it many times."""

    def __init__(self, weight: Tensor, routine: Routine) -> None:
        self.outputs, self.inputs = weight.shape[:2]
        self.dimensions = 1 if weight.shape[2] == 1 else 2
        is_wide = self.inputs * self.outputs >= NARROWEST_FOR_THREADS**2
        self.threads = torch.get_num_threads() if is_wide else 1
        self.weight, self.routine = weight, routine
        self.points = _Points(weight.detach(), LANES)
        self.anchor = _Anchor.apply(weight, self.points)  # type: ignore[no-untyped-call]

    def gains(self) -> Tensor:
        """Sum the absolute weights between channels: `[inputs, outputs in whole vectors]`."""
        sums = self.points.weight.abs().sum(dim=(2, 3)).T
        return functional.pad(sums, (0, -self.outputs % self.points.lanes)).contiguous()

    def job(self, image: int, added: int, out: int, relu: bool, size: tuple[int, ...]) -> bytes:
        """Pack a `Convolution`. Images are addresses, or 0. `size` is (batch, height, width)."""
        arrays = (image, added, 0, out, self.points.forward.data_ptr(), 0)
        return _CONVOLUTION.pack(*arrays, relu, *size, self.inputs, self.outputs, self.threads)

    def forward(self, image: int, added: int, out: int, relu: bool, size: tuple[int, ...]) -> None:
        if not self.routine(self.job(image, added, out, relu, size), None):
            raise MemoryError

    def backward(
        self, out_grad: int, added: int, image: int, out: int, relu: bool, size: tuple[int, ...]
    ) -> None:
        """Write the image's gradient to `out`, and add to the kernel's gradient."""
        kernels = (self.points.mirrored.data_ptr(), self.points.gradient.data_ptr())
        sizes = (*size, self.outputs, self.inputs, self.threads)
        job = _CONVOLUTION.pack(out_grad, added, image, out, *kernels, relu, *sizes)
        if not self.routine(job, None):
            raise MemoryError


class _Points:
    """A kernel at the points of a tile: `[points, vectors of outputs, inputs, lanes]`."""

    def __init__(self, weight: Tensor, lanes: int) -> None:
        self.weight, self.lanes = weight, lanes
        self.to_points = _TO_POINTS[1 if weight.shape[2] == 1 else 2]

    @cached_property
    def forward(self) -> Tensor:
        return self._transformed(self.to_points, self.weight)

    @cached_property
    def mirrored(self) -> Tensor:
        """The kernel of the backward pass: its taps reversed, and its channels exchanged."""
        return self._transformed(self.to_points.flip(1), self.weight.transpose(0, 1))

    @cached_property
    def gradient(self) -> Tensor:
        """The gradient of `mirrored`, summed over its uses. Autograd would allocate one per use."""
        return torch.zeros_like(self.mirrored)

    def take_gradient(self) -> Tensor | None:
        if (summed := vars(self).pop("gradient", None)) is None:
            return None
        outputs, inputs, *taps = self.weight.shape
        by_tap = (self.to_points.flip(1).T @ summed).view(*taps, -1, outputs, self.lanes)
        gradient: Tensor = by_tap.permute(3, 0, 1, 2, 4).flatten(3)[..., :inputs]
        return gradient.permute(0, 3, 1, 2)

    def _transformed(self, to_points: Tensor, weight: Tensor) -> Tensor:
        if padding := -len(weight) % self.lanes:
            weight = functional.pad(weight, (0, 0, 0, 0, 0, 0, 0, padding))
        by_tap = weight.reshape(-1, self.lanes, *weight.shape[1:]).permute(3, 4, 0, 2, 1)
        return to_points @ by_tap.reshape(to_points.shape[1], -1)


class _Anchor(torch.autograd.Function):
    """Every use of a kernel depends on this node, so it runs last and can collect the gradient."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, points: _Points) -> Tensor:
        ctx.points = points
        return weight.new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, None]:
        return ctx.points.take_gradient(), None
