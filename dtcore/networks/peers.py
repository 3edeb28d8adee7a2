"""A small net for Sudoku, which passes messages between the candidates that compete.

A candidate is a digit in a cell, and has a state. It gets a message from each of its four groups:
the cell's nine digits, and the same digit in the row, the column and the box. So the net is told
the groups and treats all digits alike, but must learn that a group has exactly one true candidate.
"""

import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.networks.base import Network
from dtcore.networks.fast_path_hook import has_fast_path
from dtcore.problems import problem_of
from dtcore.problems.sudoku import BLANK, Sudoku


class Peers(Network):
    """The state is `[batch, band, row, stack, column, digit, width]`.

    In memory and within a step, the first and last axes are swapped. A net this narrow is over
    twice as fast when the CPU's vectors run across the examples.
    """

    states_per_position = 9
    batch_multiple = 16  # The longest vectors hold this many examples.

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        if not isinstance(problem_of(settings), Sudoku):
            raise SettingError("model", f"is peers, which is for sudoku, not {settings.problem}.")
        width = settings.width
        self.embed = nn.Embedding(3, width)  # The cell is blank, has another digit, or has this.
        self.own = Dense(width, 2 * width)  # A candidate's message to itself.
        self.change = Dense(2 * width, width)
        self.tell = Dense(width, width)  # A candidate's message to its groups.
        self.of_cell = _Group(width)
        self.of_unit = _Group(width)  # A unit is a row, a column or a box.
        self.head = Dense(width, 1)

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        cells = inputs.reshape(-1, 3, 3, 3, 3, 1)
        kinds = (cells != BLANK).long() + (cells == torch.arange(9, device=inputs.device))
        embedded = self.embed(kinds).transpose(0, -1).contiguous().transpose(0, -1)
        return torch.zeros_like(embedded), embedded

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        h = (context + state).transpose(0, -1)
        sent = self.tell(h).relu()
        triples = sent.sum(dim=4, keepdim=True)  # Three cells, which share a row and a box.
        rows, boxes = triples.sum(dim=3, keepdim=True), triples.sum(dim=2, keepdim=True)
        units = rows, boxes, sent.sum(dim=(1, 2), keepdim=True)
        messages = self.of_unit(torch.stack([unit.flatten(1) for unit in units], dim=1)).unbind(1)
        rows, boxes, columns = (
            m.view(-1, *u.shape[1:]) for m, u in zip(messages, units, strict=True)
        )
        received = self.own(h) + self.of_cell(sent.sum(dim=5, keepdim=True))
        h = h + self.change(received.add_(rows + boxes).add_(columns).relu_())
        normed: Tensor = h * (h.square().mean(dim=0) + 1e-6).rsqrt()
        return normed.transpose(0, -1)

    def read(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(state.transpose(0, -1)).float()
        return logits.view(9, 9, 9, -1).permute(3, 2, 0, 1).contiguous()

    def by_position(self, state: Tensor, scored: Tensor | None) -> tuple[Tensor, Tensor | None]:
        return super().by_position(state.mean(dim=5).movedim(-1, 1), scored)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        layers = (self.own, self.change, self.tell, self.of_cell, self.of_unit)
        return [weight for layer in layers for weight in layer.parameters()]


class Dense(nn.Linear):
    """A linear layer along the first axis."""

    @has_fast_path
    def forward(self, inputs: Tensor) -> Tensor:
        flat = torch.addmm(self.bias[:, None], self.weight, inputs.flatten(1))
        return flat.view(-1, *inputs.shape[1:])


class _Group(nn.Sequential):
    """Computes a group's message to its members from the sum of their messages."""

    def __init__(self, width: int) -> None:
        super().__init__(Dense(width, 2 * width), nn.ReLU(), Dense(2 * width, 2 * width))
