"""An epoch's batches, on the device. Nothing here waits for a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.data import Examples, epoch_size, shuffled, sizes_in_epoch
from dtcore.devices.transfer import for_torch, tensors, to_device
from dtcore.kernels import fast_paths
from dtcore.methods import Batch
from dtcore.problems import SequenceProblem

RESIDENT_SHARE = 1 / 8
"""The most of a GPU's free memory that a training set may take. A larger one goes in batches."""
ENCODED_AT_ONCE = 4096


class MixedBatches:
    """The batches of every size that a run trains on. An epoch has as many as it would of one."""

    def __init__(
        self, settings: Settings, train: Examples, mixed: Sequence[Examples], device: torch.device
    ) -> None:
        by_size, sizes, self.settings = list(mixed), settings.train_sizes, settings
        by_size.insert(sizes.index(settings.train_data), train)
        self.feeds = [
            Batches(replace(settings, train_data=size), examples, device)
            for size, examples in zip(sizes, by_size, strict=True)
        ]

    def __len__(self) -> int:
        return len(self.feeds[0])

    def epoch(self, number: int, stream: np.random.BitGenerator) -> Iterator[Batch]:
        feeds = {feed.settings.train_data: feed.epoch(stream, number) for feed in self.feeds}
        for size in sizes_in_epoch(self.settings, number, len(self)):
            yield Batch(*next(feeds[size]), stream, size)


class Batches:
    def __init__(self, settings: Settings, examples: Examples, device: torch.device) -> None:
        self.settings, self.examples, self.device = settings, examples, device
        available = epoch_size(settings) if settings.fresh_examples else len(examples)
        if settings.batch_size > available:
            raise ValueError(f"batch_size is more than the {available} training examples.")
        self.count = available // settings.batch_size
        fixed = not (settings.fresh_examples or isinstance(examples.problem, SequenceProblem))
        fixed &= not (examples.problem.draws_as_it_encodes or examples.problem.draws_in_training)
        stays = fixed and device.type == "cuda" and "resident data" not in fast_paths.switched_off
        self.resident = _resident(examples, device) if stays else None

    def __len__(self) -> int:
        return self.count

    def epoch(
        self, stream: np.random.BitGenerator, number: int = 0
    ) -> Iterator[tuple[Tensor, Tensor]]:
        examples = replace(self.examples, key=(self.settings.seed, number))
        size = self.settings.batch_size
        if self.settings.fresh_examples:
            for _ in range(self.count):
                yield tensors(examples.fresh(self.settings.train_data, size, stream), self.device)
            return
        order = shuffled(len(examples), stream)[: self.count * size].reshape(-1, size)
        if self.resident is None:
            yield from (tensors(examples[rows], self.device) for rows in order)
        else:
            inputs, targets = self.resident
            for rows in to_device(torch.from_numpy(order), self.device):
                yield for_torch(inputs[rows]), for_torch(targets[rows])


def _resident(examples: Examples, device: torch.device) -> list[Tensor] | None:
    """All the inputs and targets, if they fit."""
    first = [torch.from_numpy(each) for each in examples[:1].encode()]
    needed = len(examples) * sum(each.nbytes for each in first)
    if needed > RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]:
        return None
    kept = [each.new_empty((len(examples), *each.shape[1:]), device=device) for each in first]
    for start in range(0, len(examples), ENCODED_AT_ONCE):
        part = slice(start, start + ENCODED_AT_ONCE)
        for whole, encoded in zip(kept, examples[part].encode(), strict=True):
            whole[part] = torch.from_numpy(encoded)
    return kept
