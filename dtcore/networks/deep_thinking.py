"""Deep Thinking networks (Bansal et al. 2022) and their feed-forward baseline.

The recall convolution is split in two, because the input's share of it is the same at every
iteration.
"""

import copy
import math
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.kernels.chain import Addend, Link, through
from dtcore.kernels.convolution import as_links, channels_last, is_plain
from dtcore.methods import method_of
from dtcore.models import model_of
from dtcore.models.base import Layer
from dtcore.networks.convolutional import Convolutional, conv
from dtcore.states import State


class Recall(nn.Module):
    """One convolution of the state concatenated with the input, as the sum of two."""

    def __init__(self, of_state: Layer, of_input: Layer, relu: bool) -> None:
        super().__init__()
        self.state, self.input = conv(of_state, relu=relu), conv(of_input)
        fan_in = (of_state.inputs + of_input.inputs) * 3**of_state.dimensions
        for weight in self.parameters():  # As torch would initialise the whole convolution.
            nn.init.uniform_(weight, -1 / math.sqrt(fan_in), 1 / math.sqrt(fan_in))


class Block(nn.Module):
    """`relu(h + conv(relu(conv(h))))`."""

    def __init__(self, layer: Layer, group_norm: bool) -> None:
        super().__init__()
        self.conv1, self.conv2 = (conv(layer, relu=not group_norm) for _ in range(2))
        self.norm = nn.GroupNorm(4, layer.outputs, affine=False) if group_norm else None

    def forward(self, state: Tensor) -> Tensor:
        if self.norm is None:
            following: Tensor = self.conv2(self.conv1(state), added=state)
            return following
        change: Tensor = self.norm(self.conv2(self.norm(self.conv1(state)).relu_()))
        return change.add_(state).relu_()


class DeepThinking(Convolutional):
    """A projection, a pair of blocks that is iterated, and a head."""

    replayable = True
    tied = True
    """Whether all iterations share their weights."""
    dtcore_revision = 1
    """Part of the id of a subclass's runs. Without it, the subclass was built untied."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        layers = model_of(settings).layers(settings)
        block, relu = layers["block"], self.tied and self.dimensions == 1  # As upstream has it.
        self.projection = conv(layers["projection"], relu=True)
        self.recall = None
        if settings.recall:
            self.recall = Recall(layers["recall_state"], layers["recall_input"], relu)
        self.pairs = nn.ModuleList(
            nn.Sequential(*(Block(block, settings.group_norm) for _ in range(block.repeats // 2)))
            for _ in range(method_of(settings).weight_sets if self.tied else settings.max_iters)
        )
        head: OrderedDict[str, nn.Module] = OrderedDict()  # Upstream numbers the ReLUs too.
        for number, name in (("0", "head_1"), ("2", "head_2"), ("4", "logits")):
            head[number] = conv(layers[name], relu=name != "logits")
        self.head = nn.Sequential(head)

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Weights that a subclass stored untied open as the untied net that they are."""
        while (
            type(self) is not DeepThinking
            and self.tied
            and f"pairs.{len(self.pairs)}.0.conv1.weight" in state_dict
        ):
            self.pairs.append(copy.deepcopy(self.pairs[0]))
            if self.recall:
                self.recall.state.relu = False
        return super().load_state_dict(state_dict, *args, **kwargs)

    def start(self, inputs: Tensor) -> tuple[State, State]:
        image = self.begin_pass(inputs)
        state = channels_last(self.projection(image))
        return state, channels_last(self.recall.input(image)) if self.recall else inputs

    def step(self, state: State, context: State, done: int) -> State:
        if links := self._links(done):
            return through(links, state, context)
        if self.recall:
            state = self.recall.state(state, added=context)
        return self.through_blocks(state, done)

    def advance(self, state: State, context: State, done: int, count: int) -> State:
        """All the iterations as one chain, where that is the same."""
        stages = [self.stage(iteration) for iteration in range(done, done + count)]
        links = {stage: self._links(stage) for stage in set(stages)}
        if not (self._inherits("step", "iterate") and links and all(links.values())):
            return super().advance(state, context, done, count)
        if self.recomputes and torch.is_grad_enabled():
            # A view sums these iterations' gradients apart, as a chain does, so no bit differs.
            own = context.view_as(context) if self.recall else context
            return super().advance(state, own, done, count)
        return through([link for stage in stages for link in links[stage]], state, context)

    def _links(self, done: int) -> list[Link]:
        """An iteration as a chain, or none if a subclass or a hook has changed its parts."""
        blocks = self.pairs[self.stage(done)]
        if not (self._inherits("through_blocks", "stage") and is_plain(blocks, nn.Sequential)):
            return []
        layers: list[tuple[nn.Module, Addend]] = []
        if self.recall:
            layers.append((self.recall.state, "context"))
        for block in blocks:
            if not is_plain(block, Block) or block.norm is not None:
                return []
            layers += [(block.conv1, None), (block.conv2, "residual")]
        links = as_links(layers)
        return links if links and links[0].kernel.inputs == links[-1].kernel.outputs else []

    def _inherits(self, *methods: str) -> bool:
        own = (getattr(getattr(self, name), "__func__", None) for name in methods)
        return list(own) == [getattr(DeepThinking, name) for name in methods]

    def recurrent_parameters(self) -> list[nn.Parameter]:
        recall = self.recall.parameters() if self.recall else ()
        return [*recall, *self.pairs.parameters()] if self.tied else []


class FeedForward(DeepThinking):
    """The baseline: the same net, with a pair of blocks of its own for each iteration."""

    replayable = True
    tied = False
