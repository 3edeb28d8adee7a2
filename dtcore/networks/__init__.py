"""The networks by their `model`."""

from collections.abc import Callable
from functools import partial

import torch

from dtcore.config import Settings
from dtcore.extensions import extension, is_extension
from dtcore.networks.base import HaltingUnit, Network
from dtcore.networks.convolutions import Convolutional, channels_last
from dtcore.networks.deep_thinking import DeepThinking
from dtcore.networks.lipschitz import Lipschitz
from dtcore.networks.recurrent import GRU, LSTM, Recurrent

__all__ = ["Network", "build_network"]

MODELS: dict[str, Callable[[Settings], Network]] = {
    "dt": DeepThinking,
    "feedforward": DeepThinking,
    "dt_l": Lipschitz,
    "rnn": Recurrent,
    "lstm": LSTM,
    "gru": GRU,
}


def build_network(settings: Settings) -> Network:
    """A new net on the CPU, whose weights depend on the settings alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        network = _constructor(settings)(settings)
        network.recomputes = settings.recompute
        ours = isinstance(network, Convolutional)
        for weight in (each for each in network.parameters() if each.dim() > 1):
            scaled = weight.data * settings.init_gain
            weight.data = channels_last(scaled) if ours and scaled.dim() == 4 else scaled
        if settings.act:  # Last, so that a seed starts from the same net with ACT and without.
            network.halting_unit = HaltingUnit(settings.width, settings.halting_bias)
    return network


def _constructor(settings: Settings) -> Callable[[Settings], Network]:
    if not is_extension(settings.model):
        return MODELS[settings.model]
    found = extension(settings.model)
    kind = found.subclass_of(Network)  # type: ignore[type-abstract]
    return partial(kind, **found.arguments(settings.own))
