"""Recurrent nets that can take several steps on a token, with torch's equations and initialisation.

The input's share of the gates is computed once, for all tokens. Graves's flag, an input that is 1
on a token's first step only, is then a bias on that step.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.methods import method_of
from dtcore.models import model_of
from dtcore.networks.base import Network
from dtcore.problems import problem_of


class Recurrent(Network):
    """A tanh RNN. The gated nets change only `follow`, and the size of the state."""

    state_parts = 1

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        layers, sets = model_of(settings).layers(settings), method_of(settings).weight_sets
        given, state, head = layers["input"], layers["state"], layers["head"]
        self.width, self.classes = settings.width, problem_of(settings).classes
        self.input = nn.Linear(given.inputs, sets * given.outputs)
        self.flag = nn.Parameter(torch.empty(given.outputs))
        self.state = nn.ModuleList(nn.Linear(state.inputs, state.outputs) for _ in range(sets))
        self.head = nn.Linear(head.inputs, head.outputs)
        bound = 1 / math.sqrt(self.width)
        for weight in self.parameters():
            nn.init.uniform_(weight, -bound, bound)

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        used = self.input.weight[:, : inputs.shape[1]]  # Channels that are not given are 0.
        context = functional.linear(inputs.transpose(1, 2), used, self.input.bias)
        return inputs.new_zeros(len(inputs), self.state_parts * self.width), context

    def tokens(self, context: Tensor) -> Sequence[Tensor]:
        return context.unbind(dim=1)

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        which = min(done, len(self.state) - 1)
        given = context.chunk(2, dim=1)[which] if len(self.state) == 2 else context
        recalled = self.state[which](self.features(state, None))
        return self.follow(state, given + self.flag if done == 0 else given, recalled)

    def follow(self, state: Tensor, given: Tensor, recalled: Tensor) -> Tensor:
        """The next state, from the input's and the state's shares of the gates."""
        return (given + recalled).tanh()

    def features(self, state: Tensor, scored: Tensor | None) -> Tensor:
        return state if self.state_parts == 1 else state[:, : self.width]

    def read(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(state, None))
        return torch.unflatten(logits.float(), 1, (self.classes, 1, -1))


class LSTM(Recurrent):
    """An LSTM, whose state is its output and then its cell. ACT mixes both."""

    state_parts = 2

    def follow(self, state: Tensor, given: Tensor, recalled: Tensor) -> Tensor:
        admit, keep, candidate, emit = (given + recalled).chunk(4, dim=1)
        cell = keep.sigmoid() * state[:, self.width :] + admit.sigmoid() * candidate.tanh()
        return torch.cat([emit.sigmoid() * cell.tanh(), cell], dim=1)


class GRU(Recurrent):
    def follow(self, state: Tensor, given: Tensor, recalled: Tensor) -> Tensor:
        gated = 2 * self.width
        reset, keep = (given[:, :gated] + recalled[:, :gated]).sigmoid().chunk(2, dim=1)
        candidate = (given[:, gated:] + reset * recalled[:, gated:]).tanh()
        return candidate + keep * (state - candidate)
