"""The plain loop: the work that the authors' code does, which the tuned path is measured against.

Float32 in the default memory layout; a concatenation and the head at every iteration; a full unroll
with a graph on every batch, even at alpha 1; a separate prefix with a graph; and the logits of all
iterations kept in evaluation. A test holds its updates equal to the tuned path's.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.methods.progressive import Unroll
from dtcore.networks import Network
from dtcore.problems import PROBLEMS


class PlainNet(nn.Module):
    """A recall net with a copy of a tuned one's weights."""

    def __init__(self, tuned: Network, settings: Settings) -> None:
        super().__init__()
        self.flat = PROBLEMS[settings.problem].dimensions == 1
        weights = tuned.state_dict()
        recall = [weights.pop(f"recall.{part}.weight") for part in ("state", "input")]
        self.weights = nn.ParameterList(
            (weight.squeeze(2) if self.flat else weight).clone(
                memory_format=torch.contiguous_format
            )
            for weight in (torch.cat(recall, dim=1), *weights.values())
        )

    def forward(
        self, inputs: Tensor, iterations: int, state: Tensor | None = None
    ) -> tuple[list[Tensor], Tensor]:
        projected = self.conv(inputs, self.weights[1]).relu()
        state = projected if state is None else state
        logits = []
        for _ in range(iterations):
            state = self.step(state, inputs)
            logits.append(self.head(state))
        return logits, state

    def conv(self, image: Tensor, weight: Tensor) -> Tensor:
        return (functional.conv1d if self.flat else functional.conv2d)(image, weight, padding=1)

    def step(self, state: Tensor, inputs: Tensor) -> Tensor:
        recall, _, *blocks, _, _, _ = self.weights
        state = self.conv(torch.cat([state, inputs], dim=1), recall)
        state = state.relu() if self.flat else state
        for first, second in (blocks[:2], blocks[2:]):
            state = (self.conv(self.conv(state, first).relu(), second) + state).relu()
        return state

    def head(self, state: Tensor) -> Tensor:
        *_, first, second, third = self.weights
        return self.conv(self.conv(self.conv(state, first).relu(), second).relu(), third)

    def compiled(self, *, frozen: bool = False) -> "PlainNet":
        """With an iteration and the head under `torch.compile`.

        A whole unroll would be compiled anew for every length that progressive loss draws.
        """
        for name in ("step", "head"):
            own = torch.compile(getattr(self, name), dynamic=False, options={"freezing": frozen})
            setattr(self, name, own)
        return self


def plain_update(
    network: PlainNet,
    optimizer: torch.optim.Optimizer,
    settings: Settings,
    inputs: Tensor,
    targets: Tensor,
    unroll: Unroll,
) -> float:
    alpha, scored = settings.alpha, PROBLEMS[settings.problem].scored(inputs)

    def cross_entropy(logits: Tensor) -> Tensor:
        losses = functional.cross_entropy(logits, targets, reduction="none")
        return losses.mean() if scored is None else losses[scored].mean()

    optimizer.zero_grad()
    full = network(inputs, settings.max_iters)[0][-1]
    loss = (1 - alpha) * cross_entropy(full) if alpha < 1 else torch.zeros(())
    if alpha > 0:
        state = network(inputs, unroll.n)[1].detach() if unroll.n else None
        loss = loss + alpha * cross_entropy(network(inputs, unroll.k, state)[0][-1])
    torch.autograd.backward(loss)
    if settings.clip is not None:
        nn.utils.clip_grad_norm_(network.parameters(), settings.clip)
    optimizer.step()
    return loss.item()


@torch.no_grad()
def plain_accuracy(
    network: PlainNet, settings: Settings, inputs: Tensor, targets: Tensor, iterations: int
) -> list[float]:
    problem = PROBLEMS[settings.problem]
    kept = torch.stack(network(inputs, iterations)[0])
    right = [(problem.predict(logits, inputs) == targets).flatten(1).all(1) for logits in kept]
    return [int(solved.sum()) / len(inputs) for solved in right]
