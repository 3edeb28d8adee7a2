"""Filling a user's caches in the same way before every use of a run."""

from contextlib import suppress

import numpy as np
import torch

from dtcore.build import attached_method, build_network
from dtcore.config import Settings
from dtcore.data import Examples
from dtcore.devices.seeding import seeded_with
from dtcore.devices.transfer import tensors
from dtcore.methods import Batch
from dtcore.plugins.classes import USER_ERRORS
from dtcore.problems import problem_of
from dtsweep.text.captured_output import captured
from dtsweep.user_code.recording.imports import reset_user_modules


def fill_caches(settings: Settings, device: torch.device) -> None:
    """Reset the user's modules, and compute one loss on two examples.

    A random draw that they cache then follows from the run's seed. So it is the same whatever the
    process did before, and whether the run is started, resumed or tested.
    """
    if not settings.code:
        return
    reset_user_modules()
    with captured(), seeded_with(settings.seed), suppress(*USER_ERRORS):
        network, problem = build_network(settings).to(device), problem_of(settings)
        size = settings.train_data
        examples = Examples.whole(problem, problem.two_rows(size))[: settings.batch_size]
        batch = Batch(*tensors(examples, device), np.random.PCG64(0), size)
        with seeded_with(settings.seed, batch.inputs.device):
            attached_method(network).loss(network, batch)
