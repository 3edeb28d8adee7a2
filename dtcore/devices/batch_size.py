"""How many examples a test takes at once."""

import math

import torch

from dtcore.config import Settings
from dtcore.config.parts import part
from dtcore.data import Examples
from dtcore.problems import SequenceProblem

# Numbers in a batch's state: what stays in a CPU's cache, or keeps a GPU busy.
STATE_SIZE = {"cpu": 2**18, "cuda": 2**25}
SEQUENCE_FACTOR = 4
"""A recurrent net works on one token at a time, so its batches can be larger."""


def batch_size_for(examples: Examples, settings: Settings, device: torch.device) -> int:
    """How many examples to take at once where no gradient is needed."""
    in_tokens = isinstance(examples.problem, SequenceProblem)
    room = STATE_SIZE[device.type] * (SEQUENCE_FACTOR if in_tokens else 1)
    inputs, targets = examples[:1].encode()
    positions = max(targets.size, math.prod(examples.problem.positions_in(inputs)))
    states = positions * int(part("model", settings.model).states_in_a_position)
    return max(1, room // (states * settings.width))
