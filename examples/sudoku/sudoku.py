"""A net of one's own for Sudoku, whose state is a pair of tensors."""

from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.networks import Network

State = tuple[Tensor, Tensor]


class TwoStates(Network):
    """One small net refines a latent state a few times, and then the answer once, as in TRM.

    Where TRM learns how cells mix, here each hears the means of its row, its column and its box.
    """

    def __init__(self, settings: Settings, cycles: int = 2) -> None:
        super().__init__()
        width, self.cycles = settings.width, cycles
        self.embed, self.head = nn.Embedding(10, width), nn.Linear(width, 9)
        self.tell, self.hear = nn.Linear(width, 2 * width), nn.Linear(2 * width, 2 * width)
        self.own, self.change = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def start(self, inputs: Tensor) -> tuple[State, Tensor]:
        """Cells are `[batch, band, row, stack, column, width]`."""
        puzzle = self.embed(inputs).view(len(inputs), 3, 3, 3, 3, -1)
        return (puzzle * 0, puzzle * 0), puzzle

    def step(self, state: State, context: Tensor, done: int) -> State:
        answer, latent = state
        given = answer + context
        for _ in range(self.cycles):
            latent = self.refine(latent + given)
        return self.refine(answer + latent), latent

    def refine(self, cells: Tensor) -> Tensor:
        told = self.tell(cells).relu()
        triples = told.mean(4, keepdim=True)
        rows, boxes = (self.hear(triples.mean(axis, keepdim=True)) for axis in (3, 2))
        columns = self.hear(told.mean((1, 2), keepdim=True))
        heard = (self.own(cells) + 3 * (rows + boxes) + 3 * columns).relu()
        return functional.rms_norm(cells + self.change(heard), cells.shape[-1:])

    def read(self, state: State) -> Tensor:
        logits: Tensor = self.head(state[0])
        return logits.view(len(logits), 9, 9, 9).permute(0, 3, 1, 2)
