"""Winograd convolutions one after another, as a single step of autograd.

The layers hand each other bare addresses. Without a gradient they take turns in two buffers that
stay in the cache. With one, each layer's backward pass also does its ReLU's and its residual's.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

Addend = Literal["context", "residual"] | None
"""What a layer adds to its convolution. The residual is the image that the layer before got."""

LINE = 16
"""The numbers in a line of the cache."""


class Kernel(Protocol):
    """A prepared convolution, which `winograd.py` has."""

    inputs: int
    outputs: int
    dimensions: int
    routine: Any
    tie: Tensor

    def job(self, image: int, added: int, out: int, relu: bool, size: tuple[int, ...]) -> bytes: ...

    def gains(self) -> Tensor: ...

    def forward(
        self, image: int, added: int, out: int, relu: bool, size: tuple[int, ...]
    ) -> None: ...

    def backward(
        self, upstream: int, added: int, image: int, out: int, relu: bool, size: tuple[int, ...]
    ) -> None: ...


class Link(NamedTuple):
    kernel: Kernel
    adds: Addend
    relu: bool


def fit_together(links: Sequence[Link]) -> bool:
    """Whether every link gets the channels that it takes, in its image and in its residual."""
    return all(
        before.outputs == kernel.inputs and (adds != "residual" or before.inputs == kernel.outputs)
        for (before, _, _), (kernel, adds, _) in pairwise(links)
    )


def through(links: Sequence[Link], image: Tensor, context: Any = None) -> Tensor:
    """The image after all the links. They must `fit_together`."""
    image = laid_out(image, links[0].kernel.inputs, image)
    adding = next((link.kernel for link in links if link.adds == "context"), None)
    context = laid_out(context, adding.outputs, image) if adding else None
    if torch.is_grad_enabled():
        ties = dict.fromkeys(link.kernel.tie for link in links)
        out: Tensor = _Chain.apply(links, image, context, *ties)  # type: ignore[no-untyped-call]
        return out
    out, buffers = _like(image, links[-1].kernel.outputs), _two_buffers(links, image)
    turns = [buffer.data_ptr() for buffer in buffers]
    between = (turns[number % 2] for number in range(len(links) - 1))
    _forward(links, [image.data_ptr(), *between, out.data_ptr()], context, _size(image))
    return out


def _forward(
    links: Sequence[Link], images: list[int], context: Tensor | None, size: tuple[int, ...]
) -> None:
    """`images` has the address of each link's input, and then that of the last one's output."""
    shared = 0 if context is None else context.data_ptr()
    for number, (kernel, adds, relu) in enumerate(links):
        added = shared if adds == "context" else images[number - 1] if adds else 0
        kernel.forward(images[number], added, images[number + 1], relu, size)


class _Chain(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, links: Sequence[Link], image: Tensor, context: Tensor | None, *ties: Tensor
    ) -> Tensor:
        *starts, total = _starts(image, [link.kernel.outputs for link in links[:-1]])
        kept, out = _room(total), _like(image, links[-1].kernel.outputs)
        ctx.links, ctx.starts, ctx.ties = links, starts, len(ties)
        images = [*_addresses(image, kept, starts), out.data_ptr()]
        _forward(links, images, context, _size(image))
        ctx.save_for_backward(image, kept, out if links[-1].relu else None)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (image, kept, rectified), links = ctx.saved_tensors, ctx.links
        if rectified is not None:
            upstream = torch.ops.aten.threshold_backward.default(upstream, rectified, 0)
        upstream = laid_out(upstream, links[-1].kernel.outputs, image)
        images, size = _addresses(image, kept, ctx.starts), _size(image)
        buffers, of_image = _two_buffers(links, image), _like(image, image.shape[1])
        # Each is the gradient of a link's input, before the ReLU that made it.
        slopes = [of_image, *(buffers[n % 2] for n in range(1, len(links))), upstream]
        of_context, residual = None, 0
        for number in reversed(range(len(links))):
            (kernel, adds, _), after = links[number], slopes[number + 1]
            if adds == "context" and ctx.needs_input_grad[2]:
                own = _viewed(after, kernel.outputs, image)
                of_context = own.clone() if of_context is None else of_context.add_(own)
            relu, out = number > 0 and links[number - 1].relu, slopes[number].data_ptr()
            kernel.backward(after.data_ptr(), residual, images[number], out, relu, size)
            residual = after.data_ptr() if adds == "residual" else 0
        return None, of_image, of_context, *[None] * ctx.ties


def laid_out(image: Tensor, channels: int, other: Tensor) -> Tensor:
    """Check an image and lay it out for the C code, which trusts its arguments."""
    shape = (len(other), channels, *other.shape[-2:])
    if image.shape != shape or image.dtype != torch.float32 or not image.is_cpu:
        given = f"{image.dtype} {tuple(image.shape)} on {image.device}"
        raise ValueError(f"A convolution needs torch.float32 {shape} on cpu, but got {given}.")
    return image.contiguous(memory_format=torch.channels_last)


def _size(image: Tensor) -> tuple[int, ...]:
    return len(image), *image.shape[2:]


def _like(image: Tensor, channels: int) -> Tensor:
    shape = (len(image), channels, *image.shape[2:])
    return torch.empty(shape, dtype=torch.float32, memory_format=torch.channels_last)


def _viewed(buffer: Tensor, channels: int, other: Tensor) -> Tensor:
    batch, height, width = _size(other)
    strides = (height * width * channels, 1, width * channels, channels)
    return buffer.as_strided((batch, channels, height, width), strides)


def _addresses(image: Tensor, kept: Tensor, starts: list[int]) -> list[int]:
    first = kept.data_ptr()
    return [image.data_ptr(), *(first + 4 * start for start in starts)]


def _two_buffers(links: Sequence[Link], image: Tensor) -> Sequence[Tensor]:
    """A layer that adds the residual writes over it."""
    widest = max((link.kernel.outputs for link in links[:-1]), default=0)
    return [_like(image, widest) for _ in range(2)]


def side_by_side(image: Tensor, channels: list[int]) -> list[Tensor]:
    """Images of this one's size with so many channels, in one piece of memory, full of zeros."""
    *starts, total = _starts(image, channels)
    room = _room(total).zero_()
    return [_viewed(room[at:], own, image) for at, own in zip(starts, channels, strict=True)]


def _starts(image: Tensor, channels: list[int]) -> list[int]:
    """Where each would begin, and then their end."""
    pixels = image.numel() // image.shape[1]
    return list(accumulate((-(-pixels * own // LINE) * LINE for own in channels), initial=0))


def _room(numbers: int) -> Tensor:
    """From numpy, which asks for huge pages where torch would fault in small ones."""
    array = np.empty(numbers + LINE, np.float32)
    return torch.from_numpy(array[-array.ctypes.data // 4 % LINE :][:numbers])
