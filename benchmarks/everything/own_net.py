"""A net as a user would write it, from torch's own layers."""

import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.networks import Network
from dtcore.problems import problem_of


class ConvGRU(Network):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        problem, width = problem_of(settings), settings.width
        conv = nn.Conv1d if problem.dimensions == 1 else nn.Conv2d
        self.embed = conv(problem.channels, width, 3, padding=1)
        self.gates = conv(2 * width, 2 * width, 3, padding=1)
        self.candidate = conv(2 * width, width, 3, padding=1)
        self.head = conv(width, problem.classes, 1)

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        embedded = self.embed(inputs).relu()
        return embedded, embedded

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        reset, update = self.gates(torch.cat([state, context], dim=1)).sigmoid().chunk(2, dim=1)
        candidate: Tensor = self.candidate(torch.cat([reset * state, context], dim=1)).tanh()
        return candidate.lerp(state, update)

    def read(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(state)
        return logits
