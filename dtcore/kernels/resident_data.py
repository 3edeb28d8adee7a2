"""Holding a whole training set on the GPU, so that no batch has to be copied there."""

import torch
from torch import Tensor

from dtcore.data import Examples
from dtcore.devices import fast_paths
from dtcore.problems import SequenceProblem

RESIDENT_SHARE = 1 / 8
"""The largest share of a GPU's free memory that a training set may take."""
ENCODED_AT_ONCE = 4096


def resident_data(examples: Examples, device: torch.device) -> list[Tensor] | None:
    """Return all the inputs and targets on the GPU, or None if they vary or do not fit."""
    problem = examples.problem
    if device.type != "cuda" or "resident data" in fast_paths.switched_off:
        return None
    is_random = problem.encodes_randomly or problem.augments_training
    if is_random or isinstance(problem, SequenceProblem):
        return None
    first = [torch.from_numpy(array) for array in examples[:1].encode()]
    needed = len(examples) * sum(tensor.nbytes for tensor in first)
    if needed > RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]:
        return None
    resident = [one.new_empty((len(examples), *one.shape[1:]), device=device) for one in first]
    for start in range(0, len(examples), ENCODED_AT_ONCE):
        rows = slice(start, start + ENCODED_AT_ONCE)
        for tensor, encoded in zip(resident, examples[rows].encode(), strict=True):
            tensor[rows] = torch.from_numpy(encoded)
    return resident
