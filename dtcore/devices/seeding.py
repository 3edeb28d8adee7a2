"""Seeding the global random generators for a block of code."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch


@contextmanager
def torch_seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's global generators, and restore them afterwards."""
    gpus = [device.index] if device and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


@contextmanager
def seeded_with(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators of torch, numpy and Python, and restore them afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch_seeded(seed, device):
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def seeded(device: torch.device, *key: int) -> AbstractContextManager[None]:
    """Like `seeded_with`, with a seed that is derived from several numbers."""
    return seeded_with(int(np.random.SeedSequence(key).generate_state(1)[0]), device)
