"""A chain: Winograd convolutions one after another, as a single step of autograd.

The layers pass each other bare addresses. Without a gradient they take turns in two buffers that
stay in the cache. With one, each layer's backward pass also does its ReLU's and its residual's.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from dtcore.kernels.winograd import Winograd
from dtcore.networks.conv import convolve

Addend = Literal["context", "residual"] | None
"""What a layer adds to its convolution. The residual is the input of the layer before."""

CACHE_LINE = 16
"""The length of a cache line, in floats."""


class Link(NamedTuple):
    kernel: Winograd
    adds: Addend
    relu: bool


def fit_together(links: Sequence[Link]) -> bool:
    """Check that every link gets the channels that it takes, in its image and in its residual."""
    return all(
        before.outputs == kernel.inputs and (adds != "residual" or before.inputs == kernel.outputs)
        for (before, _, _), (kernel, adds, _) in pairwise(links)
    )


def run_chain(links: Sequence[Link], image: Tensor, context: Any = None) -> Tensor:
    """Return the image after all the links, which must `fit_together`."""
    image = checked_for_c(image, links[0].kernel.inputs, image)
    adding = next((link.kernel for link in links if link.adds == "context"), None)
    context = checked_for_c(context, adding.outputs, image) if adding else None
    if torch.is_grad_enabled():
        kernels = dict.fromkeys(link.kernel for link in links)
        sources = (tensor for kernel in kernels for tensor in (kernel.anchor, kernel.weight))
        out: Tensor = _Chain.apply(links, image, context, *sources)  # type: ignore[no-untyped-call]
        return out
    out = _empty_image(image, links[-1].kernel.outputs)
    buffers = _two_buffers(links, image)
    turns = [buffer.data_ptr() for buffer in buffers]
    between = (turns[number % 2] for number in range(len(links) - 1))
    _forward(links, [image.data_ptr(), *between, out.data_ptr()], context, _size(image))
    return out


def _forward(
    links: Sequence[Link], images: list[int], context: Tensor | None, size: tuple[int, ...]
) -> None:
    """`images` has the address of each link's input, and then that of the last link's output."""
    context_address = 0 if context is None else context.data_ptr()
    for number, (kernel, adds, relu) in enumerate(links):
        added = context_address if adds == "context" else images[number - 1] if adds else 0
        kernel.forward(images[number], added, images[number + 1], relu, size)


class _Chain(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, links: Sequence[Link], image: Tensor, context: Tensor | None, *sources: Tensor
    ) -> Tensor:
        *offsets, total = _offsets(image, [link.kernel.outputs for link in links[:-1]])
        activations, out = _allocate(total), _empty_image(image, links[-1].kernel.outputs)
        ctx.links, ctx.offsets, ctx.sources = links, offsets, len(sources)
        images = [*_addresses(image, activations, offsets), out.data_ptr()]
        _forward(links, images, context, _size(image))
        ctx.save_for_backward(image, context, activations, out if links[-1].relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        image, context, activations, relu_out = ctx.saved_tensors
        links = ctx.links
        anchors = filter(None, (link.kernel.anchor.grad_fn for link in links))
        if torch.is_grad_enabled() or not all(map(torch._C._will_engine_execute_node, anchors)):
            return None, *_plain_backward(links, image, context, out_grad)
        if relu_out is not None:
            out_grad = torch.ops.aten.threshold_backward.default(out_grad, relu_out, 0)
        out_grad = checked_for_c(out_grad, links[-1].kernel.outputs, image)
        images, size = _addresses(image, activations, ctx.offsets), _size(image)
        buffers, image_grad = _two_buffers(links, image), _empty_image(image, image.shape[1])
        # These are the gradients of the links' inputs, before the ReLUs that made them.
        grads = [image_grad, *(buffers[number % 2] for number in range(1, len(links))), out_grad]
        context_grad, residual = None, 0
        for number in reversed(range(len(links))):
            kernel, adds, _ = links[number]
            before, after = grads[number], grads[number + 1]
            if adds == "context" and ctx.needs_input_grad[2]:
                grad = _as_image(after, kernel.outputs, image)
                context_grad = grad.clone() if context_grad is None else context_grad.add_(grad)
            relu, after_at = number > 0 and links[number - 1].relu, after.data_ptr()
            kernel.backward(after_at, residual, images[number], before.data_ptr(), relu, size)
            residual = after_at if adds == "residual" else 0
        return None, image_grad, context_grad, *[None] * ctx.sources


def _plain_backward(
    links: Sequence[Link], image: Tensor, context: Tensor | None, out_grad: Tensor
) -> list[Tensor | None]:
    """Run the chain again in torch, for a second derivative or one that is not for the weights.

    The C code has no derivative of its own, and always adds to the kernels' gradients.
    """
    kernels = list(dict.fromkeys(link.kernel for link in links))
    sources = [tensor for kernel in kernels for tensor in (None, kernel.weight)]
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Views, so that only the paths within the chain count.
        inputs = [None if x is None else x.view_as(x) for x in (image, context, *sources)]
        weights: dict[Winograd, Any] = dict(zip(kernels, inputs[3::2], strict=True))
        images: list[Any] = [None, inputs[0]]
        for kernel, adds, relu in links:
            added = inputs[1] if adds == "context" else images[-2] if adds else None
            images.append(convolve(weights[kernel], None, images[-1], added, relu))
    wanted = [x for x in inputs if x is not None and x.requires_grad]
    grads = torch.autograd.grad(images[-1], wanted, out_grad, create_graph=create_graph)
    by_input: dict[Tensor | None, Tensor] = dict(zip(wanted, grads, strict=True))
    return [by_input.get(x) for x in inputs]


def channels_last(image: Tensor) -> Tensor:
    return image.contiguous(memory_format=torch.channels_last)


def checked_for_c(image: Tensor, channels: int, like: Tensor) -> Tensor:
    """Check an image and lay it out for the C code, which trusts its arguments."""
    shape = (len(like), channels, *like.shape[-2:])
    if image.shape != shape or image.dtype != torch.float32 or not image.is_cpu:
        actual = f"{image.dtype} {tuple(image.shape)} on {image.device}"
        raise ValueError(f"A convolution needs torch.float32 {shape} on cpu, but got {actual}.")
    return channels_last(image)


def zero_images(like: Tensor, channels: list[int]) -> list[Tensor]:
    """Return an image of zeros for each number of channels, all in one allocation."""
    *offsets, total = _offsets(like, channels)
    memory = _allocate(total).zero_()
    return [_as_image(memory[at:], n, like) for at, n in zip(offsets, channels, strict=True)]


def _size(image: Tensor) -> tuple[int, ...]:
    return len(image), *image.shape[2:]


def _empty_image(like: Tensor, channels: int) -> Tensor:
    shape = (len(like), channels, *like.shape[2:])
    return torch.empty(shape, dtype=torch.float32, memory_format=torch.channels_last)


def _as_image(buffer: Tensor, channels: int, like: Tensor) -> Tensor:
    batch, height, width = _size(like)
    strides = (height * width * channels, 1, width * channels, channels)
    return buffer.as_strided((batch, channels, height, width), strides)


def _addresses(image: Tensor, activations: Tensor, offsets: list[int]) -> list[int]:
    first = activations.data_ptr()
    return [image.data_ptr(), *(first + 4 * offset for offset in offsets)]


def _two_buffers(links: Sequence[Link], image: Tensor) -> Sequence[Tensor]:
    """Two buffers are enough, because a layer that adds the residual writes over it."""
    widest = max((link.kernel.outputs for link in links[:-1]), default=0)
    return [_empty_image(image, widest) for _ in range(2)]


def _offsets(like: Tensor, channels: list[int]) -> list[int]:
    """Return where each image begins if they are packed in whole cache lines, and then the end."""
    pixels = like.numel() // like.shape[1]
    lengths = (-(-pixels * count // CACHE_LINE) * CACHE_LINE for count in channels)
    return list(accumulate(lengths, initial=0))


def _allocate(floats: int) -> Tensor:
    """Take aligned memory from numpy, which asks for huge pages where torch gets small ones."""
    array = np.empty(floats + CACHE_LINE, np.float32)
    return torch.from_numpy(array[-array.ctypes.data // 4 % CACHE_LINE :][:floats])
