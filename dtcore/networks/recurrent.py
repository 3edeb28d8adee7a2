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
    """A tanh RNN. The gated nets change only `next_state` and the two counts below."""

    reads_tokens = True
    gates = 1
    state_vectors = 1

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        problem = problem_of(settings)
        assert isinstance(problem, SequenceProblem)
        self.width, self.classes = settings.width, problem.classes
        sets, gates = weight_sets(settings), self.gates * self.width
        self.input = nn.Linear(problem.input_channels(settings), sets * gates)
        self.flag = nn.Parameter(torch.empty(gates))
        self.state = nn.ModuleList(nn.Linear(self.width, gates) for _ in range(sets))
        self.head = nn.Linear(self.width, problem.classes * problem.outputs)
        bound = 1 / math.sqrt(self.width)
        for weight in self.parameters():
            nn.init.uniform_(weight, -bound, bound)

    @classmethod
    def unused_settings(cls, settings: Settings) -> dict[str, str]:
        return {"lr_throttle": "on a net without a recurrent block"}

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        tokens, channels = inputs.permute(2, 0, 1), inputs.shape[1]
        if channels == self.input.in_features:
            by_token = self.input(tokens)
        else:  # Channels that are not given are 0.
            by_token = functional.linear(tokens, self.input.weight[:, :channels], self.input.bias)
        context = by_token.transpose(0, 1)  # Each token's share is in one piece of memory.
        return inputs.new_zeros(len(inputs), self.state_vectors * self.width), context

    def tokens(self, context: Tensor) -> Sequence[Tensor]:
        return context.transpose(0, 1).unbind()

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        weight_set = min(done, len(self.state) - 1)
        from_input = context.chunk(2, dim=1)[weight_set] if len(self.state) == 2 else context
        from_state = self.state[weight_set](self.features(state, None))
        if done == 0:
            from_input = from_input + self.flag
        return self.next_state(state, from_input, from_state)

    def next_state(self, state: Tensor, from_input: Tensor, from_state: Tensor) -> Tensor:
        """Combine the input's and the state's shares of the gates."""
        return (from_input + from_state).tanh()

    def features(self, state: Tensor, scored: Tensor | None) -> Tensor:
        return state if self.state_vectors == 1 else state[:, : self.width]

    def read(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(state, None))
        return torch.unflatten(logits.float(), 1, (self.classes, 1, -1))


class LSTM(Recurrent):
    """An LSTM, whose state is its output and then its memory. ACT mixes both."""

    gates = 4
    state_vectors = 2

    def next_state(self, state: Tensor, from_input: Tensor, from_state: Tensor) -> Tensor:
        admit, forget, candidate, emit = (from_input + from_state).chunk(4, dim=1)
        memory = (forget.sigmoid() * state[:, self.width :]).addcmul(
            admit.sigmoid(), candidate.tanh()
        )
        return torch.cat([emit.sigmoid() * memory.tanh(), memory], dim=1)


class GRU(Recurrent):
    gates = 3

    def next_state(self, state: Tensor, from_input: Tensor, from_state: Tensor) -> Tensor:
        input_gates, input_candidate = torch.split(from_input, 2 * self.width, dim=1)
        state_gates, state_candidate = torch.split(from_state, 2 * self.width, dim=1)
        reset, update = (input_gates + state_gates).sigmoid().chunk(2, dim=1)
        candidate = input_candidate.addcmul(reset, state_candidate).tanh()
        return candidate.addcmul(update, state - candidate)
