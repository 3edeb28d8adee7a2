"""Deep Thinking networks (Bansal et al. 2022) and their feed-forward baseline.

A net has three pieces: a projection `p`, a recurrent block `r` and a head `h`. With recall, every
iteration sees the input `x` again:

    state = p(x);  state = r([state, x]), any number of times;  logits = h(state)
"""

import math
from collections import OrderedDict
from typing import Annotated

from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.config.declaration import About, SettingError, inheritable
from dtcore.networks.base import weight_sets
from dtcore.networks.conv import Conv
from dtcore.networks.convolutional import Blocks, Convolutional, Recall
from dtcore.networks.fast_path_hook import has_fast_path
from dtcore.networks.states import State

GroupNorm = Annotated[bool, About("A 4-group norm after each convolution of a block.")]


class RecallConv(nn.Module):
    """The convolution of `[state, x]` as a sum of two, so that the share of `x` is made once."""

    def __init__(self, dimensions: int, width: int, inputs: int, relu: bool) -> None:
        super().__init__()
        self.state = Conv(dimensions, width, width, relu=relu)
        self.input = Conv(dimensions, inputs, width)
        fan_in = (width + inputs) * 3**dimensions
        for weight in self.parameters():  # As torch would initialise the whole convolution.
            nn.init.uniform_(weight, -1 / math.sqrt(fan_in), 1 / math.sqrt(fan_in))


class ResidualBlock(nn.Module):
    """Computes `relu(state + conv(relu(conv(state))))`, with an optional norm after each `conv`."""

    def __init__(self, dimensions: int, width: int, group_norm: bool) -> None:
        super().__init__()
        self.conv1 = Conv(dimensions, width, width, relu=not group_norm)
        self.conv2 = Conv(dimensions, width, width, relu=not group_norm)
        self.norm = nn.GroupNorm(4, width, affine=False) if group_norm else None

    def forward(self, state: Tensor) -> Tensor:
        if self.norm is None:
            next_state: Tensor = self.conv2(self.conv1(state), added=state)
            return next_state
        hidden = self.norm(self.conv1(state)).relu_()
        change: Tensor = self.norm(self.conv2(hidden))
        return change.add_(state).relu_()


class DeepThinking(Convolutional):
    """A projection, residual blocks that are iterated, and a head."""

    replayable = True

    @inheritable
    def __init__(
        self,
        settings: Settings,
        recall: Recall = True,
        blocks: Blocks = 2,
        group_norm: GroupNorm = False,
    ) -> None:
        super().__init__(settings)
        dimensions, inputs, width = self.dimensions, self._input_channels, settings.width
        if group_norm and width % 4:
            raise SettingError("width", f"is {width}. With group_norm, use a multiple of 4.")
        self._group_norm = group_norm

        self.projection = Conv(dimensions, inputs, width, relu=True)

        recall_relu = self.iterates and dimensions == 1  # As in the authors' code.
        self.recall = RecallConv(dimensions, width, inputs, recall_relu) if recall else None
        self.pairs = nn.ModuleList(
            nn.Sequential(*(ResidualBlock(dimensions, width, group_norm) for _ in range(blocks)))
            for _ in range(weight_sets(settings) if self.iterates else settings.max_iters)
        )

        first, second, logits = self._head_widths
        head = OrderedDict[str, nn.Module]()  # The authors' code counts the ReLUs as 1 and 3.
        head["0"] = Conv(dimensions, width, first, relu=True)
        head["2"] = Conv(dimensions, first, second, relu=True)
        head["4"] = Conv(dimensions, second, logits)
        self.head = nn.Sequential(head)

    @has_fast_path
    def start(self, inputs: Tensor) -> tuple[State, State]:
        image = self.as_image(inputs)
        return self.projection(image), self.recall.input(image) if self.recall else inputs

    @has_fast_path
    def step(self, state: State, context: State, done: int) -> State:
        if self.recall:
            state = self.recall.state(state, added=context)
        return self.through_blocks(state, done)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        recall = self.recall.parameters() if self.recall else ()
        return [*recall, *self.pairs.parameters()] if self.iterates else []

    def refuse_input(self, size: int, settings: Settings) -> str | None:
        if self._group_norm and settings.width * self._patch_count(size, settings) == 4:
            return "a single patch leaves group_norm one number in a group. Use a larger width."
        return super().refuse_input(size, settings)


class FeedForward(DeepThinking):
    """The baseline: the same net, with separate blocks for each of its `max_iters` iterations."""

    replayable = True
    iterates = False

    @classmethod
    def unused_settings(cls, settings: Settings) -> dict[str, str]:
        return {"lr_throttle": "on a net without a recurrent block"}
