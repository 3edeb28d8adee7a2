"""Deep Thinking networks (Bansal et al. 2022) and their feed-forward baseline.

The recall convolution is split in two, because the input's share of it is the same at every
iteration.
"""

import math

from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.networks.convolutions import Convolutional, channels_last, conv, head_widths
from dtcore.problems import PROBLEMS


class Recall(nn.Module):
    """One convolution of the state concatenated with the input, as the sum of two."""

    def __init__(self, dimensions: int, width: int, channels: int) -> None:
        super().__init__()
        self.state = conv(dimensions, width, width)
        self.input = conv(dimensions, channels, width)
        bound = 1 / math.sqrt((width + channels) * 3**dimensions)  # torch's, for the whole one
        for weight in self.parameters():
            nn.init.uniform_(weight, -bound, bound)


class Block(nn.Module):
    """`relu(h + conv(relu(conv(h))))`."""

    def __init__(self, dimensions: int, width: int, group_norm: bool) -> None:
        super().__init__()
        self.conv1 = conv(dimensions, width, width)
        self.conv2 = conv(dimensions, width, width)
        self.norm = nn.GroupNorm(4, width, affine=False) if group_norm else nn.Identity()

    def forward(self, state: Tensor) -> Tensor:
        hidden = self.norm(self.conv1(state)).relu_()
        change: Tensor = self.norm(self.conv2(hidden))
        return change.add_(state).relu_()


class DeepThinking(Convolutional):
    """A projection, a pair of blocks that is iterated, and a head.

    The feed-forward baseline is the same net with a pair of its own for each iteration.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        problem, width = PROBLEMS[settings.problem], settings.width
        self.dimensions = dimensions = problem.dimensions
        self.tied = settings.model == "dt"
        pairs = settings.weight_sets if self.tied else settings.max_iters

        self.projection = conv(dimensions, problem.channels, width)
        self.recall = Recall(dimensions, width, problem.channels) if settings.recall else None
        self.pairs = nn.ModuleList(
            nn.Sequential(*(Block(dimensions, width, settings.group_norm) for _ in range(2)))
            for _ in range(pairs)
        )
        first, second = head_widths(dimensions, width)
        self.head = nn.Sequential(
            conv(dimensions, width, first),
            nn.ReLU(inplace=True),
            conv(dimensions, first, second),
            nn.ReLU(inplace=True),
            conv(dimensions, second, 2),
        )

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        image = self.as_image(inputs)
        state = channels_last(self.projection(image).relu_())
        return state, channels_last(self.recall.input(image)) if self.recall else inputs

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        if self.recall:
            state = self.recall.state(state).add_(context)
            if self.tied and self.dimensions == 1:  # As upstream has it.
                state = state.relu_()
        return self.through_blocks(state, done)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        if not self.tied:
            return []
        return [*(self.recall.parameters() if self.recall else ()), *self.pairs.parameters()]
