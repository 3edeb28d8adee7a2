"""A small net with two states, and a learned halt, in the style of TRM (arXiv 2510.04871)."""

from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.methods import Batch, Unrolled
from dtcore.networks import Network

State = tuple[Tensor, Tensor]


class TwoStates(Network):
    """One small net refines a latent state a few times, and then the answer once.

    Where TRM learns how cells mix, here each hears the means of its row, its column and its box.
    """

    def __init__(self, settings: Settings, cycles: int = 2, two_states: bool = True) -> None:
        super().__init__()
        width, self.cycles, self.two_states = settings.width, cycles, two_states
        self.embed, self.head = nn.Embedding(10, width), nn.Linear(width, 9)
        self.tell, self.hear = nn.Linear(width, 2 * width), nn.Linear(2 * width, 2 * width)
        self.own, self.change = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def start(self, inputs: Tensor) -> tuple[State, Tensor]:
        """Cells are `[batch, band, row, stack, column, width]`."""
        puzzle = self.embed(inputs).view(len(inputs), 3, 3, 3, 3, -1)
        return (puzzle * 0, puzzle * 0), puzzle

    def step(self, state: State, context: Tensor, done: int) -> State:
        answer, latent = state
        if not self.two_states:  # It takes as many calls, so that both do the same work.
            for _ in range(self.cycles + 1):
                answer = self.refine(answer + context)
            return answer, latent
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


class LearnedHalt(Unrolled):
    """A board gives up its place in the batch once the net believes that it is solved.

    The belief is a soft minimum over the cells, as in TRMP (arXiv 2610.18649). Tests never halt.
    """

    def __init__(self, settings: Settings, halts: bool = True) -> None:
        super().__init__(settings)
        self.halts, self.judge = halts, nn.Linear(settings.width, 1)

    def belief(self, state: State) -> Tensor:
        by_cell: Tensor = self.judge(state[0].detach()).flatten(1)
        return -(-by_cell).logsumexp(dim=1)

    def extra_terms(self, states: list[State], logits: Tensor, batch: Batch) -> dict[str, Tensor]:
        solved = self.is_right(logits, batch).float()
        loss = functional.binary_cross_entropy_with_logits(self.belief(states[-1]), solved)
        return {"halt": 0.5 * loss}

    def is_finished(self, state: State, logits: Tensor, batch: Batch) -> Tensor:
        return (self.belief(state) > 0) & self.halts
