"""Seeding the global random generators for a block of code."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch


@contextmanager
def seeded_with(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators of torch, numpy and Python, and restore them afterwards."""
    gpus = [device.index] if device and device.type == "cuda" else []
    of_python, of_numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=gpus):
        for each in (torch.default_generator, *(torch.cuda.default_generators[i] for i in gpus)):
            each.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(of_python)
            np.random.set_state(of_numpy)


def seeded(device: torch.device, *key: int) -> AbstractContextManager[None]:
    return seeded_with(int(np.random.SeedSequence(key).generate_state(1)[0]), device)
