"""Winograd's convolution for x86 CPUs, which `winograd.c` computes and this file differentiates.

Each process compiles the C for its own CPU, in about a second. Where that fails, nets use torch's
convolution, which gives the same results but for rounding.
"""

import ctypes
import math
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dtcore.kernels import fast_paths

Routine = Callable[..., int]

_SOURCE = Path(__file__).with_suffix(".c")
_FLAGS = ("-O2", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC")
_LANES = {"AVX2": (8,), "AVX512": (16, 8)}.get(torch.backends.cpu.get_cpu_capability(), ())
_P, _Q = 5 / 8, 3 / 2
"""Where the polynomials are evaluated. The usual 1 and 2 round about twice as badly."""
_FINITE = (0, _P, -_P, _Q, -_Q)
_G = torch.tensor(
    [[p**tap / math.prod(p - q for q in _FINITE if q != p) for tap in range(3)] for p in _FINITE]
    + [[0, 0, 1]],
    dtype=torch.float32,
)
_TO_POINTS = {1: _G, 2: torch.kron(_G, _G)}
"""By dimensions: from a kernel's taps to the points of a tile."""


@cache
def compiled(dimensions: int, lanes: int) -> Routine | str:
    """The C routine, or the reason why it could not be built."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    sizes = (f"-DDIMENSIONS={dimensions}", f"-DLANES={lanes}", f"-DP={_P}f", f"-DQ={_Q}f")
    try:
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder, "winograd.so")
            command = [*compiler, *_FLAGS, *sizes, str(_SOURCE), "-o", str(library)]
            subprocess.run(command, check=True, capture_output=True)
            routine = ctypes.CDLL(str(library)).convolve
    except OSError as error:
        return str(error)
    except subprocess.CalledProcessError as error:
        return f"{compiler[0]} exited with {error.returncode}"
    routine.argtypes = [ctypes.c_void_p] * 6 + [ctypes.c_long] * 7
    return routine


def prepared(weight: Tensor) -> "Winograd | None":
    """The convolution with this `[out, in, 1 or 3, 3]` kernel, if it can be done here."""
    if not weight.is_cpu or weight.dtype != torch.float32 or "winograd" in fast_paths.switched_off:
        return None
    outputs, inputs, height, _ = weight.shape
    spare = -outputs % 8
    lanes = next((n for n in _LANES if inputs % n == (outputs + spare) % n == 0), None)
    routine = compiled(1 if height == 1 else 2, lanes) if lanes else None
    if isinstance(routine, str):
        cause = f"The fast convolution could not be built ({routine}), so torch's is used."
        advice = "Install a C compiler with OpenMP, or name one in $CC."
        fast_paths.warn(f"{cause} {advice}")
    return Winograd(weight, spare, routine) if callable(routine) else None


class Winograd:
    """A kernel made ready for one forward and one backward pass, which may use it many times."""

    def __init__(self, weight: Tensor, spare: int, routine: Routine) -> None:
        """`spare` output channels of zeros fill up the last vector."""
        self.outputs, self.spare = len(weight), spare
        whole = functional.pad(weight, (0, 0, 0, 0, 0, 0, 0, spare)) if spare else weight
        self.kernel = _Kernel(whole.detach(), routine)
        self.link = _Link.apply(whole, self.kernel)  # type: ignore[no-untyped-call]

    def __call__(self, image: Tensor, added: Tensor | None, relu: bool) -> Tensor:
        if self.spare and added is not None:
            added = functional.pad(added, (0, 0, 0, 0, 0, self.spare))
        if torch.is_grad_enabled():
            arguments = (image, added, self.link, self.kernel, relu)
            out: Tensor = _Convolve.apply(*arguments)  # type: ignore[no-untyped-call]
        else:
            out = self.kernel.forward(image, added, relu)
        return out[:, : self.outputs] if self.spare else out


class _Kernel:
    def __init__(self, weight: Tensor, routine: Routine) -> None:
        self.weight, self.routine = weight, routine
        self.to_points = _TO_POINTS[1 if weight.shape[2] == 1 else 2]
        self.gradient: Tensor | None = None
        """Of `mirrored`, summed over the uses. Autograd would allocate one for each."""

    @cached_property
    def points(self) -> Tensor:
        return self._transformed(self.to_points, self.weight.permute(2, 3, 1, 0))

    @cached_property
    def mirrored(self) -> Tensor:
        """The kernel of the backward pass: its taps reversed, and its channels exchanged."""
        return self._transformed(self.to_points.flip(1), self.weight.permute(2, 3, 0, 1))

    @staticmethod
    def _transformed(to_points: Tensor, taps: Tensor) -> Tensor:
        return (to_points @ taps.reshape(to_points.shape[1], -1)).view(-1, *taps.shape[2:])

    def forward(self, image: Tensor, added: Tensor | None, relu: bool) -> Tensor:
        return self._convolve(image, self.points, added, None, relu)

    def backward(self, upstream: Tensor, image: Tensor) -> Tensor:
        """The image's gradient. `sum(upstream * conv(image))` is `sum(image * back(upstream))`."""
        if self.gradient is None:
            self.gradient = torch.zeros_like(self.mirrored)
        return self._convolve(upstream, self.mirrored, None, image, False)

    def take_gradient(self) -> Tensor | None:
        summed, self.gradient = self.gradient, None
        if summed is None:
            return None
        taps = self.to_points.flip(1).T @ summed.flatten(1)
        return taps.view(*self.weight.shape[2:], *summed.shape[1:]).permute(2, 3, 0, 1)

    def _convolve(
        self,
        image: Tensor,
        points: Tensor,
        added: Tensor | None,
        partner: Tensor | None,
        relu: bool,
    ) -> Tensor:
        (batch, _, height, width), (_, inputs, outputs) = image.shape, points.shape
        shape = (batch, outputs, height, width)
        out = torch.empty(shape, dtype=torch.float32, memory_format=torch.channels_last)
        arrays = (
            *(_checked(image, (batch, inputs, height, width)), points, _checked(added, shape)),
            *(out, _checked(partner, shape), self.gradient),
        )
        addresses = [None if array is None else array.data_ptr() for array in arrays]
        sizes = (batch, height, width, inputs, outputs, torch.get_num_threads())
        if not self.routine(*addresses, relu, *sizes):
            raise MemoryError
        return out


def _checked(image: Tensor | None, shape: tuple[int, ...]) -> Tensor | None:
    """Check an image and lay it out for the C code, which trusts its arguments."""
    if image is None:
        return None
    if image.shape != shape or image.dtype != torch.float32 or not image.is_cpu:
        given = f"{image.dtype} {tuple(image.shape)} on {image.device}"
        raise ValueError(f"A convolution needs torch.float32 {shape} on cpu, but got {given}.")
    return image.contiguous(memory_format=torch.channels_last)


class _Link(torch.autograd.Function):
    """Every use of a kernel depends on this, so its backward pass comes after every use's."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, kernel: _Kernel) -> Tensor:
        ctx.kernel = kernel
        return weight.new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, None]:
        return ctx.kernel.take_gradient(), None


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, image: Tensor, added: Tensor | None, link: Tensor, kernel: _Kernel, relu: bool
    ) -> Tensor:
        out = kernel.forward(image, added, relu)
        ctx.kernel = kernel
        ctx.save_for_backward(image, out if relu else None)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        image, rectified = ctx.saved_tensors
        if rectified is not None:
            upstream = torch.ops.aten.threshold_backward.default(upstream, rectified, 0)
        of_added = upstream if ctx.needs_input_grad[1] else None
        return ctx.kernel.backward(upstream, image), of_added, None, None, None
