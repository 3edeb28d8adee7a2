"""Support for schedule-free optimizers, which test with other weights than they train with."""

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
from dtcore.networks.state_dicts import copied_to_cpu, load_weights

BATCH_NORM_BATCHES = 50
"""How many batches adapt batch norm's statistics to the weights that are tested."""


def is_schedule_free(optimizer: Any) -> bool:
    return all(callable(getattr(optimizer, name, None)) for name in ("train", "eval"))


@contextmanager
def eval_weights(
    optimizer: Any, network: Network, examples: Examples, batch_size: int, iterations: int
) -> Iterator[None]:
    """Switch to the weights to test. Restore a copy afterwards, since switching back may round."""
    trained = copied_to_cpu(network.state_dict())
    optimizer.eval()
    if any(isinstance(module, _BatchNorm) for module in network.modules()):
        device = next(network.parameters()).device
        count = min(BATCH_NORM_BATCHES, len(examples) // batch_size)
        with torch.no_grad(), seeded(device, 0):
            for batch in islice(examples.batches(batch_size), count):
                state, context = network.start(tensors(batch, device)[0])
                network.read(network.advance(state, context, 0, iterations))
    yield
    optimizer.train()
    load_weights(network, trained)
