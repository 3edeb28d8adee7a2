"""Code that exists only for speed. Without it, results are the same but for rounding.

`accelerate` speeds up the built-in nets' methods, and `sped_up` adds what holds only for one update
or test. Three more fast paths replace work outside the net:
`replay.py` runs updates as CUDA graphs, `resident_data.py` holds a training set on the GPU, and
`converged_tiles.py` skips whatever has stopped changing in a long test.

The gain over a plain loop has other sources too. The head runs only where it is read, a loss term
of weight 0 is skipped, and the recalled input is convolved once and not in every iteration.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from dtcore.kernels import (
    conv_nets,
    convolution,
    encoder,
    products,
    spectral_norm,
    trm_attention,
    whole_sequences,
)
from dtcore.kernels.allocator import reuse_freed_memory
from dtcore.kernels.convolution import weights_fixed
from dtcore.kernels.torch_layers import torch_layers_sped_up
from dtcore.methods import TokenByToken
from dtcore.networks import Conv, Transformer
from dtcore.networks.convolutional import Convolutional
from dtcore.networks.fast_path_hook import FAST_PATHS
from dtcore.networks.peers import Dense
from dtcore.networks.transformer import Block
from dtcore.networks.trm import RotaryAttention

__all__ = ["accelerate", "sped_up", "weights_fixed"]

REPLACEMENTS = {
    "Conv.forward": convolution.forward,
    "Convolutional.through_head": conv_nets.through_head,
    "DeepThinking.start": conv_nets.start,
    "DeepThinking.step": conv_nets.step,
    "Network.advance": conv_nets.advance,
    "Lipschitz.start": conv_nets.start,
    "NormalisedConv.spectral_norm": spectral_norm.spectral_norm,
    "Transformer.start": encoder.start,
    "Block.forward": encoder.forward,
    "RotaryAttention.forward": trm_attention.forward,
    "Dense.forward": products.along_first_axis,
    "TokenByToken.read_tokens": whole_sequences.read_tokens,
}
"""The faster function for each method that is marked `has_fast_path`."""
_SPED_UP = (Conv, Convolutional, Transformer, Block, RotaryAttention, Dense, TokenByToken)


def accelerate(network: nn.Module) -> None:
    """Turn on the fast paths of the built-in nets and layers, wherever they are in this module.

    No class or weight changes, and a copy of the module stays fast. Each path checks at every call
    that it applies, so it never skips a subclass's code or a hook.
    """
    for module in network.modules():
        if isinstance(module, _SPED_UP):
            vars(module)[FAST_PATHS] = REPLACEMENTS


@contextmanager
def sped_up(network: nn.Module) -> Iterator[None]:
    """Put this around an update or a test. No built-in layer's weights may change within it."""
    reuse_freed_memory()
    with weights_fixed(network), torch_layers_sped_up(network):
        yield
