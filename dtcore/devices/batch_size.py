"""How many examples a test takes at once."""

import math

import torch

from dtcore.config import Settings
from dtcore.config.parts import part
from dtcore.data import Examples
from dtcore.problems import SequenceProblem

STATE_SIZE = {"cpu": 2**18, "cuda": 2**25}
"""How many numbers a batch's state should have, to stay in a CPU's cache or keep a GPU busy."""
SEQUENCE_FACTOR = 4
"""A recurrent net works on one token at a time, so its batches can be larger."""


def batch_size_for(examples: Examples, settings: Settings, device: torch.device) -> int:
    """Choose a batch size for work that needs no gradient."""
    state_size = STATE_SIZE[device.type]
    if isinstance(examples.problem, SequenceProblem):
        state_size *= SEQUENCE_FACTOR
    multiple = int(part("model", settings.model).batch_multiple)
    return max(1, round(state_size // numbers_in_a_state(examples, settings) / multiple)) * multiple


def numbers_in_a_state(examples: Examples, settings: Settings) -> int:
    """Count the numbers in the state of one example."""
    vectors = positions_of(examples) * int(part("model", settings.model).states_per_position)
    return vectors * settings.width


def positions_of(examples: Examples) -> int:
    """Count the positions of one example's input or target, whichever has more."""
    inputs, targets = examples[:1].encode()
    return max(targets.size, math.prod(examples.problem.positions_in(inputs)))
