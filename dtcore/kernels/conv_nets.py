"""The fast paths of the convolutional nets: channels last, and whole iterations as one chain."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dtcore.kernels.chain import Addend, Link, channels_last, fit_together, run_chain
from dtcore.kernels.convolution import as_links, prepare_kernels
from dtcore.kernels.plain_modules import is_plain
from dtcore.networks.convolutional import Convolutional
from dtcore.networks.deep_thinking import DeepThinking, ResidualBlock
from dtcore.networks.states import State

Plain = Callable[..., Any]
"""The method as the net defines it."""


def store_kernels_channels_last(network: nn.Module) -> None:
    if isinstance(network, Convolutional):
        for weight in network.parameters():
            if weight.dim() == 4 and not weight.is_meta:
                weight.data = channels_last(weight.data)


def start(plain: Plain, network: Convolutional, inputs: Tensor) -> tuple[Tensor, Tensor]:
    prepare_kernels(network)
    state, context = plain(network, inputs)
    return channels_last(state), inputs if context is inputs else channels_last(context)


def step(plain: Plain, network: DeepThinking, state: State, context: State, done: int) -> State:
    if links := iteration_links(network, done, 1):
        return run_chain(links, state, context)
    return plain(network, state, context, done)


def advance(
    plain: Plain, network: nn.Module, state: State, context: State, done: int, count: int
) -> State:
    if isinstance(network, DeepThinking) and inherits(network, "step", "iterate"):
        links = iteration_links(network, done, count)
        if links and not (network.recomputes and torch.is_grad_enabled()):
            return run_chain(links, state, context)
        if links and network.recall:
            # A view sums these iterations' gradients apart, as a chain does, so no bit differs.
            context = context.view_as(context)
    return plain(network, state, context, done, count)


def through_head(plain: Plain, network: Convolutional, state: Tensor) -> State:
    links = head_links(network)
    return run_chain(links, state) if links else plain(network, state)


def head_links(network: Convolutional) -> list[Link]:
    """Return the head as a chain, or `[]` if it cannot run as one."""
    if not is_plain(network.head, nn.Sequential):
        return []
    links = as_links((layer, None) for layer in network.head)
    return links if fit_together(links) else []


def iteration_links(network: DeepThinking, done: int, count: int) -> list[Link]:
    """Return these iterations as a chain, or `[]` if they cannot run as one."""
    if not count or not inherits(network, "through_blocks", "stage"):
        return []
    stages = [network.stage(iteration) for iteration in range(done, done + count)]
    repeats = 1
    if stages[0] == stages[-1]:
        stages, repeats = stages[:1], count
    layers: list[tuple[nn.Module, Addend]] = []
    for stage in stages:
        if not is_plain(blocks := network.pairs[stage], nn.Sequential):
            return []
        if network.recall:
            layers.append((network.recall.state, "context"))
        for block in blocks:
            if not is_plain(block, ResidualBlock) or block.norm is not None:
                return []
            layers += [(block.conv1, None), (block.conv2, "residual")]
    links = as_links(layers)
    return links * repeats if fit_together(links * min(repeats, 2)) else []


def inherits(network: DeepThinking, *methods: str) -> bool:
    """Check that neither a subclass nor the instance overrides any of these methods."""
    return all(
        getattr(getattr(network, name), "__func__", None) is getattr(DeepThinking, name)
        for name in methods
    )
