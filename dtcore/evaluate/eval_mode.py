"""The conditions under which every test and probe runs a net."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from dtcore.config import Settings
from dtcore.config.evaluation import TestPrecision
from dtcore.devices.cuda import repeatable
from dtcore.devices.precision import arithmetic_for, computing_in, tested_in
from dtcore.devices.seeding import seeded
from dtcore.kernels import weights_fixed


@contextmanager
def eval_mode(
    network: torch.nn.Module, settings: Settings, precision: TestPrecision
) -> Iterator[None]:
    """Put a net to the test. One that draws random numbers then draws the same each time."""
    device = next(network.parameters()).device
    as_trained = computing_in(
        tested_in(settings, arithmetic_for(settings, device)).precision, device
    )
    network.eval()
    with (
        repeatable(device, may_round=precision == "trained"),
        as_trained if precision == "trained" else nullcontext(),
        weights_fixed(network),
        seeded(device, 0),
    ):
        yield
