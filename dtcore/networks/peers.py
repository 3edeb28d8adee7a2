"""A small net for Sudoku, which passes messages between the candidates that compete.

Each digit in each cell has a state. It hears of four groups that it is in: its cell's nine digits,
and its digit in the same row, column and box. So the net is told which candidates belong together,
and treats all digits alike. It has to learn that each group has exactly one true candidate.
"""

import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.networks.base import Network
from dtcore.problems import problem_of
from dtcore.problems.sudoku import BLANK, Sudoku


class Peers(Network):
    """The state is `[batch, band, row, stack, column, digit, width]`.

    In memory and within a step, the first and the last of those are swapped. So narrow a net is
    over twice as fast with whole vectors of examples.
    """

    states_in_a_position = 9

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        if not isinstance(problem_of(settings), Sudoku):
            raise SettingError(
                "model", f"is peers, which is for sudoku, and not {settings.problem}."
            )
        width = settings.width
        self.embed = nn.Embedding(3, width)  # The cell is blank, has another digit, or has this.
        self.own, self.change = _Dense(width, 2 * width), _Dense(2 * width, width)
        self.tell = _Dense(width, width)
        self.of_cell, self.of_unit = _Group(width), _Group(width)
        self.head = _Dense(width, 1)

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        cells = inputs.reshape(-1, 3, 3, 3, 3, 1)
        kinds = (cells != BLANK).long() + (cells == torch.arange(9, device=inputs.device))
        embedded = self.embed(kinds).transpose(0, -1).contiguous().transpose(0, -1)
        return torch.zeros_like(embedded), embedded

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        own = (context + state).transpose(0, -1)
        told = self.tell(own).relu()
        triples = told.sum(dim=4, keepdim=True)
        rows, boxes = (self.of_unit(triples.sum(dim=axis, keepdim=True)) for axis in (3, 2))
        columns = self.of_unit(told.sum(dim=(1, 2), keepdim=True))
        heard = self.own(own) + self.of_cell(told.sum(dim=5, keepdim=True))
        own = own + self.change(heard.add_(rows + boxes).add_(columns).relu_())
        normed: Tensor = own * (own.square().mean(dim=0) + 1e-6).rsqrt()
        return normed.transpose(0, -1)

    def read(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(state.transpose(0, -1)).float()
        return logits.view(9, 9, 9, -1).permute(3, 2, 0, 1).contiguous()

    def by_position(self, state: Tensor, scored: Tensor | None) -> tuple[Tensor, Tensor | None]:
        return super().by_position(state.mean(dim=5).movedim(-1, 1), scored)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        layers = (self.own, self.change, self.tell, self.of_cell, self.of_unit)
        return [weight for layer in layers for weight in layer.parameters()]


class _Dense(nn.Linear):
    """A linear layer along the first axis."""

    def forward(self, given: Tensor) -> Tensor:
        flat = torch.addmm(self.bias[:, None], self.weight, given.flatten(1))
        return flat.view(-1, *given.shape[1:])


class _Group(nn.Sequential):
    """What a group says to its members, from the sum of what they told it."""

    def __init__(self, width: int) -> None:
        super().__init__(_Dense(width, 2 * width), nn.ReLU(), _Dense(2 * width, 2 * width))
