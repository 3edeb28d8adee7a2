"""The conditions under which every test and probe runs a net."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from dtcore.config import Settings
from dtcore.config.evaluation import TestPrecision
from dtcore.devices.algorithms import gpu_algorithms
from dtcore.devices.precision import arithmetic_for, autocast_to, with_test_precision
from dtcore.devices.seeding import seeded
from dtcore.kernels import accelerate, sped_up
from dtcore.networks.modes import evaluating


@contextmanager
def eval_mode(
    network: torch.nn.Module, settings: Settings, precision: TestPrecision
) -> Iterator[None]:
    """Set a net up for a test. If it draws random numbers, it draws the same in every test."""
    device = next(network.parameters()).device
    test_settings = with_test_precision(settings, arithmetic_for(settings, device))
    accelerate(network)  # The caller may have built it without `build_network`.
    with (
        evaluating(network),
        gpu_algorithms(device, allow_tf32=precision == "trained"),
        autocast_to(test_settings.precision, device) if precision == "trained" else nullcontext(),
        sped_up(network),
        seeded(device, 0),
    ):
        yield
