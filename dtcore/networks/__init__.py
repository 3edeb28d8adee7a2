"""The nets as torch modules, one kind in each file. `models/` describes them without torch."""

import pkgutil

import torch

from dtcore.config import Settings
from dtcore.kernels.convolution import Conv, channels_last
from dtcore.methods import build_method
from dtcore.models import MODELS
from dtcore.networks.base import Network
from dtcore.networks.convolutional import Convolutional
from dtcore.networks.deep_thinking import DeepThinking
from dtcore.plugins.classes import is_plugin, plugin

__all__ = ["Conv", "DeepThinking", "Network", "build_network"]


def build_network(settings: Settings) -> Network:
    """A new net on the CPU, whose weights depend on the settings alone."""
    if is_plugin(settings.model):
        found = plugin(settings.model)
        kind, own = found.subclass_of(Network), found.arguments(settings.own)  # type: ignore[type-abstract]
    else:
        kind, own = pkgutil.resolve_name(f"{__name__}.{MODELS[settings.model].network}"), {}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        network = kind(settings, **own)
        network.recomputes = settings.recompute
        for weight in (each for each in network.parameters() if each.dim() > 1):
            scaled = weight.data * settings.init_gain
            is_kernel = isinstance(network, Convolutional) and scaled.dim() == 4
            is_kernel &= not is_plugin(settings.optimizer)  # Some take flat views of the weights.
            weight.data = channels_last(scaled) if is_kernel else scaled
        build_method(settings).equip(network)  # Last, so that all methods start from the same net.
    return network
