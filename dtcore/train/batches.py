"""An epoch's batches, on the device. Nothing here waits for a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.data import Examples, epoch_size, shuffled, sizes_in_epoch
from dtcore.devices.transfer import integers_to_long, tensors, to_device
from dtcore.kernels.resident_data import resident_data
from dtcore.methods import Batch


class MixedBatches:
    """The batches of all the sizes that a run trains on. Mixing does not lengthen an epoch."""

    def __init__(
        self, settings: Settings, train: Examples, mixed: Sequence[Examples], device: torch.device
    ) -> None:
        self.settings = settings
        example_sets = list(mixed)
        example_sets.insert(settings.train_sizes.index(settings.train_data), train)
        self.by_size = {
            size: Batches(replace(settings, train_data=size), examples, device)
            for size, examples in zip(settings.train_sizes, example_sets, strict=True)
        }

    def __len__(self) -> int:
        return self.by_size[self.settings.train_sizes[0]].count

    def epoch(self, number: int, stream: np.random.BitGenerator) -> Iterator[Batch]:
        sources = {size: batches.epoch(stream, number) for size, batches in self.by_size.items()}
        for size in sizes_in_epoch(self.settings, number, len(self)):
            inputs, targets = next(sources[size])
            yield Batch(inputs, targets, stream, size)


class Batches:
    """The batches of one size: newly generated, or drawn from a fixed set in a new order."""

    def __init__(self, settings: Settings, examples: Examples, device: torch.device) -> None:
        self.settings, self.examples, self.device = settings, examples, device
        available = epoch_size(settings) if settings.fresh_examples else len(examples)
        if settings.batch_size > available:
            raise ValueError(f"batch_size is more than the {available} training examples.")
        self.count = available // settings.batch_size
        self.resident = None if settings.fresh_examples else resident_data(examples, device)

    def epoch(
        self, stream: np.random.BitGenerator, number: int = 0
    ) -> Iterator[tuple[Tensor, Tensor]]:
        examples = replace(self.examples, key=(self.settings.seed, number))
        batch_size = self.settings.batch_size
        if self.settings.fresh_examples:
            for _ in range(self.count):
                fresh = examples.fresh(self.settings.train_data, batch_size, stream)
                yield tensors(fresh, self.device)
            return
        order = shuffled(len(examples), stream)[: self.count * batch_size].reshape(-1, batch_size)
        if self.resident is None:
            yield from (tensors(examples[rows], self.device) for rows in order)
        else:
            inputs, targets = self.resident
            for rows in to_device(torch.from_numpy(order), self.device):
                yield integers_to_long(inputs[rows]), integers_to_long(targets[rows])
