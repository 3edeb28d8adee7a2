"""TRM's halt: a head that learns to say whether the answer is right."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.devices.transfer import to_device
from dtcore.methods.base import Batch

LOSS_WEIGHT, FIRST_BIAS = 0.5, -5.0
EXPLORATION = 0.1
"""The chance that an example may not halt before a random number of segments."""


class HaltHead(nn.Linear):
    """It reads a net's `features`, and is at first sure that the answer is wrong."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 1)
        nn.init.zeros_(self.weight)
        nn.init.constant_(self.bias, FIRST_BIAS)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features)[:, 0].float()


def halt_loss(logit: Tensor, is_right: Tensor) -> Tensor:
    return LOSS_WEIGHT * functional.binary_cross_entropy_with_logits(logit, is_right.float())


def fewest_segments(batch: Batch, most: int) -> Tensor:
    """Draw the segments that each example must have had to halt: mostly 0, or else 2 to `most`."""
    chance, count = batch.stream.random_raw((2, len((batch.whole or batch).inputs)))[:, batch.rows]
    explored = 2 + (count % np.uint64(max(1, most - 1))).astype(np.int64)
    fewest = np.where(chance / 2**64 < EXPLORATION, explored, 0)
    return to_device(torch.from_numpy(fewest), batch.inputs.device)
