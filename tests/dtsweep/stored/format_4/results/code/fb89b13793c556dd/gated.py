# gated.py
import torch
from torch import nn

from dtcore.config import Settings
from dtcore.networks import Network
from dtcore.problems import problem_of


class Gated(Network):
    """Each iteration blends the state with a proposal."""

    def __init__(self, settings: Settings, reach: int = 1):
        super().__init__()
        problem, width = problem_of(settings), settings.width
        conv = nn.Conv1d if problem.dimensions == 1 else nn.Conv2d
        self.embed = conv(problem.channels, width, 3, padding=1)
        self.propose = conv(2 * width, 2 * width, 2 * reach + 1, padding=reach)
        self.head = conv(width, problem.classes, 1)

    def start(self, inputs):
        """The first state, and a context that every iteration is given."""
        seen = self.embed(inputs).relu()
        return seen, seen

    def step(self, state, context, done):
        """The next state, after `done` iterations."""
        gate, proposal = self.propose(torch.cat([state, context], dim=1)).chunk(2, dim=1)
        return state + gate.sigmoid() * (proposal.tanh() - state)

    def read(self, state):
        """Logits [batch, classes, *positions]."""
        return self.head(state)
