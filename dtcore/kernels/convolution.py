"""The fast path of `Conv`: Winograd's convolution if it applies, and kernels prepared only once."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized

from dtcore.kernels import winograd
from dtcore.kernels.chain import Addend, Link, run_chain
from dtcore.kernels.plain_modules import is_plain
from dtcore.kernels.winograd import Winograd
from dtcore.networks.conv import Conv, convolve

_kernels: dict[nn.Module, Winograd | Tensor | None] = {}
"""The convolutions that are under `weights_fixed`, each with its kernel once that is prepared."""


@contextmanager
def weights_fixed(network: nn.Module) -> Iterator[None]:
    """Promise that no weight changes between a `start` and its steps, so kernels may be reused.

    Outside this block, a convolution prepares its kernel at every call, so it is never stale.
    """
    convs = [module for module in network.modules() if isinstance(module, Conv)]
    _kernels.update(dict.fromkeys(convs))
    try:
        yield
    finally:
        for conv in convs:
            _kernels.pop(conv, None)


def prepare_kernels(network: nn.Module) -> None:
    """Under `weights_fixed`, cast or transform each kernel for all the iterations that follow."""
    for module in network.modules():
        # A hook or a parametrization may make another kernel at every call.
        is_fixed = module in _kernels and not (module._forward_pre_hooks or is_parametrized(module))
        if isinstance(module, Conv) and is_fixed:
            _kernels[module] = _prepared(module)


def _prepared(conv: Conv) -> Winograd | Tensor:
    kernel, device = conv.kernel(), conv.weight.device.type
    if not kernel.is_meta and torch.is_autocast_enabled(device):
        kernel = kernel.to(torch.get_autocast_dtype(device))
    transformed = winograd.prepared(kernel) if conv.bias is None else None
    return transformed or kernel


def forward(
    plain: Callable[..., Tensor], conv: Conv, image: Tensor, added: Tensor | None = None
) -> Tensor:
    if image.dim() == 3:  # `plain` gives a string its height, and then comes back here.
        return plain(conv, image, added)
    if (kernel := _kernels.get(conv)) is None:
        kernel = _prepared(conv)
    if isinstance(kernel, Winograd):
        link = Link(kernel, None if added is None else "context", conv.relu)
        return run_chain([link], image, added)
    return convolve(kernel, conv.bias, image, added, conv.relu)


def as_links(layers: Iterable[tuple[nn.Module, Addend]]) -> list[Link]:
    """Return the layers as a chain, or `[]` unless each is a prepared Winograd convolution."""
    links = []
    for layer, adds in layers:
        if not (is_plain(layer, Conv) and isinstance(kernel := _kernels.get(layer), Winograd)):
            return []
        links.append(Link(kernel, adds, layer.relu))
    return links
