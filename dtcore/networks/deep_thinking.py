"""Deep Thinking networks (Bansal et al. 2022) and their feed-forward baseline.

The recall convolution is split in two, because the input's share of it is the same at every
iteration.
"""

import math
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.config.declaration import About, SettingError, inheritable
from dtcore.kernels import Conv, channels_last, fused, is_plain, resting
from dtcore.kernels.resting import Resting
from dtcore.networks.base import weight_sets
from dtcore.networks.convolutional import Blocks, Convolutional, Recall
from dtcore.networks.states import State

GroupNorm = Annotated[bool, About("A 4-group norm after each convolution of a block.")]


class SplitConv(nn.Module):
    """One convolution of the state concatenated with the input, as the sum of two."""

    def __init__(self, dimensions: int, width: int, inputs: int, relu: bool) -> None:
        super().__init__()
        self.state = Conv(dimensions, width, width, relu=relu)
        self.input = Conv(dimensions, inputs, width)
        fan_in = (width + inputs) * 3**dimensions
        for weight in self.parameters():  # As torch would initialise the whole convolution.
            nn.init.uniform_(weight, -1 / math.sqrt(fan_in), 1 / math.sqrt(fan_in))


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
    """A projection, a pair of blocks that is iterated, and a head."""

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
        axes, width, self._normed = self.dimensions, settings.width, group_norm
        if group_norm and width % 4:
            raise SettingError("width", f"is {width}. With group_norm, use a multiple of 4.")
        self.projection = Conv(axes, self._inputs, width, relu=True)
        relu = self.iterates and axes == 1  # As upstream has it.
        self.recall = SplitConv(axes, width, self._inputs, relu) if recall else None
        self.pairs = nn.ModuleList(
            nn.Sequential(*(Block(axes, width, group_norm) for _ in range(blocks)))
            for _ in range(weight_sets(settings) if self.iterates else settings.max_iters)
        )
        head: OrderedDict[str, nn.Module] = OrderedDict()  # Upstream numbers the ReLUs too.
        for layer in range(3):
            head[str(2 * layer)] = Conv(axes, *self._head_widths[layer : layer + 2], relu=layer < 2)
        self.head = nn.Sequential(head)

    def refuse_input(self, size: int, settings: Settings) -> str | None:
        if self._normed and settings.width * self._patches(size, settings) == 4:
            return "a single patch leaves group_norm one number in a group. Use a larger width."
        return super().refuse_input(size, settings)

    def start(self, inputs: Tensor) -> tuple[State, State]:
        image = self.begin_pass(inputs)
        state = channels_last(self.projection(image))
        return state, channels_last(self.recall.input(image)) if self.recall else inputs

    def step(self, state: State, context: State, done: int) -> State:
        if chain := self._chain(done, 1):
            return chain(state, context)
        if self.recall:
            state = self.recall.state(state, added=context)
        return self.through_blocks(state, done)

    def advance(self, state: State, context: State, done: int, count: int) -> State:
        """All the iterations as one chain, where that is the same."""
        chain = self._inherits("step", "iterate") and self._chain(done, count)
        if not chain:
            return super().advance(state, context, done, count)
        if self.recomputes and torch.is_grad_enabled():
            # A view sums these iterations' gradients apart, as a chain does, so no bit differs.
            own = context.view_as(context) if self.recall else context
            return super().advance(state, own, done, count)
        return chain(state, context)

    def at_rest(self) -> "partial[Resting] | None":
        """A faster way to `step` and `read` at every iteration of a test, if there is one."""
        self.prepare()
        is_own = self._inherits("step", "iterate", "advance", "read") and len(self.pairs) == 1
        if not (is_own and self.iterates and is_plain(self.head, nn.Sequential)):
            return None
        return resting(self._layers([0]), ((layer, None) for layer in self.head))

    def _chain(self, done: int, count: int) -> Callable[..., Tensor] | None:
        """These iterations in one fast call, if there is one."""
        if not count:
            return None
        stages = [self.stage(iteration) for iteration in range(done, done + count)]
        times = count if stages[0] == stages[-1] else 1
        return fused(self._layers(stages[: count // times]), times)

    def _layers(self, stages: list[int]) -> list[tuple[nn.Module, Any]]:
        """The convolutions of these stages, or none if a subclass or a hook has changed them."""
        if not self._inherits("through_blocks", "stage"):
            return []
        layers: list[tuple[nn.Module, Any]] = []
        for blocks in (self.pairs[stage] for stage in stages):
            if not is_plain(blocks, nn.Sequential):
                return []
            layers += [(self.recall.state, "context")] if self.recall else []
            for block in blocks:
                if not is_plain(block, Block) or block.norm is not None:
                    return []
                layers += [(block.conv1, None), (block.conv2, "residual")]
        return layers

    def _inherits(self, *methods: str) -> bool:
        own = (getattr(getattr(self, name), "__func__", None) for name in methods)
        return list(own) == [getattr(DeepThinking, name) for name in methods]

    def recurrent_parameters(self) -> list[nn.Parameter]:
        recall = self.recall.parameters() if self.recall else ()
        return [*recall, *self.pairs.parameters()] if self.iterates else []


class FeedForward(DeepThinking):
    """The baseline: the same net, with a pair of blocks of its own for each iteration."""

    replayable = True
    iterates = False

    @classmethod
    def idle_settings(cls, settings: Settings) -> dict[str, str]:
        return {"lr_throttle": "on a net without a recurrent block"}
