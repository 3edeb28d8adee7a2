"""Deep Thinking networks (Bansal et al. 2022) and their feed-forward baseline.

The recall convolution is split in two, because the input's share of it is the same at every
iteration.
"""

import math
from collections import OrderedDict

from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.networks.convolutions import Conv, Convolutional, channels_last


class Recall(nn.Module):
    """One convolution of the state concatenated with the input, as the sum of two."""

    def __init__(self, dimensions: int, width: int, channels: int, relu: bool) -> None:
        super().__init__()
        self.state = Conv(dimensions, width, width, relu=relu)
        self.input = Conv(dimensions, channels, width)
        bound = 1 / math.sqrt((width + channels) * 3**dimensions)  # torch's, for the whole one
        for weight in self.parameters():
            nn.init.uniform_(weight, -bound, bound)


class Block(nn.Module):
    """`relu(h + conv(relu(conv(h))))`."""

    def __init__(self, dimensions: int, width: int, group_norm: bool) -> None:
        super().__init__()
        self.conv1 = Conv(dimensions, width, width, relu=not group_norm)
        self.conv2 = Conv(dimensions, width, width, relu=not group_norm)
        self.norm = nn.GroupNorm(4, width, affine=False) if group_norm else None

    def forward(self, state: Tensor) -> Tensor:
        if self.norm is None:
            following: Tensor = self.conv2(self.conv1(state), added=state)
            return following
        change: Tensor = self.norm(self.conv2(self.norm(self.conv1(state)).relu_()))
        return change.add_(state).relu_()


class DeepThinking(Convolutional):
    """A projection, a pair of blocks that is iterated, and a head.

    The feed-forward baseline is the same net with a pair of its own for each iteration.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        dimensions, channels, width = self.dimensions, self.channels_in, settings.width
        self.tied = settings.model == "dt"
        pairs = settings.weight_sets if self.tied else settings.max_iters

        self.projection = Conv(dimensions, channels, width, relu=True)
        relu = self.tied and dimensions == 1  # As upstream has it.
        self.recall = Recall(dimensions, width, channels, relu) if settings.recall else None
        self.pairs = nn.ModuleList(
            nn.Sequential(*(Block(dimensions, width, settings.group_norm) for _ in range(2)))
            for _ in range(pairs)
        )
        first, second = settings.head_widths(dimensions)
        layers: OrderedDict[str, nn.Module] = OrderedDict()  # Upstream counts the ReLUs too.
        layers["0"] = Conv(dimensions, width, first, relu=True)
        layers["2"] = Conv(dimensions, first, second, relu=True)
        layers["4"] = Conv(dimensions, second, self.channels_out)
        self.head = nn.Sequential(layers)

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        image = self.begin_pass(inputs)
        state = channels_last(self.projection(image))
        return state, channels_last(self.recall.input(image)) if self.recall else inputs

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        if self.recall:
            state = self.recall.state(state, added=context)
        return self.through_blocks(state, done)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        if not self.tied:
            return []
        return [*(self.recall.parameters() if self.recall else ()), *self.pairs.parameters()]
