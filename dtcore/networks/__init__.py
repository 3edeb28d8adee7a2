"""The networks by their `model`."""

from collections.abc import Callable

import torch

from dtcore.config import Model, Settings
from dtcore.networks.base import HaltingUnit, Network
from dtcore.networks.deep_thinking import DeepThinking
from dtcore.networks.recurrent import GRU, LSTM, Recurrent

__all__ = ["Network", "build_network"]

MODELS: dict[Model, Callable[[Settings], Network]] = {
    "dt": DeepThinking,
    "feedforward": DeepThinking,
    "rnn": Recurrent,
    "lstm": LSTM,
    "gru": GRU,
}


def build_network(settings: Settings) -> Network:
    """A new net on the CPU, whose weights depend on the settings alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        network = MODELS[settings.model](settings)
        for weight in network.parameters():
            weight.data *= settings.init_gain
        if settings.act:  # Last, so that a seed starts from the same net with ACT and without.
            network.halting_unit = HaltingUnit(settings.width, settings.halting_bias)
    return network
