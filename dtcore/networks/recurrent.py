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
from dtcore.networks.base import Network, weight_sets
from dtcore.problems import SequenceProblem, problem_of


class Recurrent(Network):
    """A tanh RNN. The gated nets change only `follow`, and the sizes."""

    reads_tokens = True
    gates = state_parts = 1

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        problem, sets = problem_of(settings), weight_sets(settings)
        assert isinstance(problem, SequenceProblem)
        self.width, self.classes, gates = (
            settings.width,
            problem.classes,
            self.gates * settings.width,
        )
        self.input = nn.Linear(problem.input_channels(settings), sets * gates)
        self.flag = nn.Parameter(torch.empty(gates))
        self.state = nn.ModuleList(nn.Linear(self.width, gates) for _ in range(sets))
        self.head = nn.Linear(self.width, problem.classes * problem.outputs)
        bound = 1 / math.sqrt(self.width)
        for weight in self.parameters():
            nn.init.uniform_(weight, -bound, bound)

    @classmethod
    def idle_settings(cls, settings: Settings) -> dict[str, str]:
        return {"lr_throttle": "on a net without a recurrent block"}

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
    """An LSTM, whose state is its output and then its memory. ACT mixes both."""

    gates, state_parts = 4, 2

    def follow(self, state: Tensor, given: Tensor, recalled: Tensor) -> Tensor:
        admit, keep, candidate, emit = (given + recalled).chunk(4, dim=1)
        memory = keep.sigmoid() * state[:, self.width :] + admit.sigmoid() * candidate.tanh()
        return torch.cat([emit.sigmoid() * memory.tanh(), memory], dim=1)


class GRU(Recurrent):
    gates = 3

    def follow(self, state: Tensor, given: Tensor, recalled: Tensor) -> Tensor:
        gated = 2 * self.width
        reset, keep = (given[:, :gated] + recalled[:, :gated]).sigmoid().chunk(2, dim=1)
        candidate = (given[:, gated:] + reset * recalled[:, gated:]).tanh()
        return candidate + keep * (state - candidate)
