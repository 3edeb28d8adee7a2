"""Deep Thinking networks (Bansal et al. 2022) and their feed-forward baseline.

Two things differ from the paper's description, for speed alone. A string is an image of height 1,
kept channels-last like the others. And the recall convolution is split in two, because the input's
share of it is the same at every iteration.
"""

import math

import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.networks.base import Network
from dtcore.problems import PROBLEMS


def _conv(dimensions: int, channels_in: int, channels_out: int) -> nn.Conv2d:
    kernel, padding = ((1, 3), (0, 1)) if dimensions == 1 else ((3, 3), (1, 1))
    return nn.Conv2d(channels_in, channels_out, kernel, padding=padding, bias=False)


class Recall(nn.Module):
    """One convolution of the state concatenated with the input, as the sum of two."""

    def __init__(self, dimensions: int, width: int, channels: int) -> None:
        super().__init__()
        self.state = _conv(dimensions, width, width)
        self.input = _conv(dimensions, channels, width)
        bound = 1 / math.sqrt((width + channels) * 3**dimensions)  # torch's, for the whole one
        for weight in self.parameters():
            nn.init.uniform_(weight, -bound, bound)


class Block(nn.Module):
    """`relu(h + conv(relu(conv(h))))`."""

    def __init__(self, dimensions: int, width: int, group_norm: bool) -> None:
        super().__init__()
        self.conv1 = _conv(dimensions, width, width)
        self.conv2 = _conv(dimensions, width, width)
        self.norm = nn.GroupNorm(4, width, affine=False) if group_norm else nn.Identity()

    def forward(self, state: Tensor) -> Tensor:
        hidden = self.norm(self.conv1(state)).relu_()
        change: Tensor = self.norm(self.conv2(hidden))
        return change.add_(state).relu_()


class DeepThinking(Network):
    """A projection, a pair of blocks that is iterated, and a head.

    The feed-forward baseline is the same net with a pair of its own for each iteration.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        problem, width = PROBLEMS[settings.problem], settings.width
        self.dimensions = dimensions = problem.dimensions
        self.tied = settings.model == "dt"
        pairs = 1 + (settings.act and settings.unshared_steps) if self.tied else settings.max_iters

        self.projection = _conv(dimensions, problem.channels, width)
        self.recall = Recall(dimensions, width, problem.channels) if settings.recall else None
        self.pairs = nn.ModuleList(
            nn.Sequential(*(Block(dimensions, width, settings.group_norm) for _ in range(2)))
            for _ in range(pairs)
        )
        first, second = (width, width // 2) if dimensions == 1 else (32, 8)
        self.head = nn.Sequential(
            _conv(dimensions, width, first),
            nn.ReLU(inplace=True),
            _conv(dimensions, first, second),
            nn.ReLU(inplace=True),
            _conv(dimensions, second, 2),
        )
        for weight in self.parameters():
            weight.data = _channels_last(weight.data)

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        image = inputs.unsqueeze(2) if self.dimensions == 1 else inputs
        state = _channels_last(self.projection(image).relu_())
        return state, _channels_last(self.recall.input(image)) if self.recall else inputs

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        if self.recall:
            state = self.recall.state(state).add_(context)
            if self.tied and self.dimensions == 1:  # As upstream has it.
                state = state.relu_()
        following: Tensor = self.pairs[min(done, len(self.pairs) - 1)](state)
        return following

    def read(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(state).float()
        return logits.squeeze(2) if self.dimensions == 1 else logits

    def recurrent_parameters(self) -> list[nn.Parameter]:
        if not self.tied:
            return []
        return [*(self.recall.parameters() if self.recall else ()), *self.pairs.parameters()]


def _channels_last(image: Tensor) -> Tensor:
    return image.contiguous(memory_format=torch.channels_last)
