"""Optimizers that have other weights for tests than for training, as schedule-free ones do."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import torch
from torch.nn.modules.batchnorm import _BatchNorm

from dtcore.data import Examples
from dtcore.devices.seeding import seeded
from dtcore.devices.transfer import tensors
from dtcore.networks import Network

SETTLING_BATCHES = 50


def has_two_modes(optimizer: Any) -> bool:
    return all(callable(getattr(optimizer, name, None)) for name in ("train", "eval"))


@contextmanager
def in_test_mode(
    optimizer: Any, network: Network, examples: Examples, batch_size: int, iterations: int
) -> Iterator[None]:
    """Afterwards, the weights are the very ones that they were, though the way back may round."""
    trained = {name: weight.clone() for name, weight in network.state_dict().items()}
    optimizer.eval()
    if any(isinstance(module, _BatchNorm) for module in network.modules()):
        device = next(network.parameters()).device  # Its statistics are of the other weights.
        with torch.no_grad(), seeded(device, 0):
            for some in islice(
                examples.batches(batch_size), min(SETTLING_BATCHES, len(examples) // batch_size)
            ):
                state, context = network.train().start(tensors(some, device)[0])
                network.read(network.advance(state, context, 0, iterations))
    yield
    optimizer.train()
    network.load_state_dict(trained)
