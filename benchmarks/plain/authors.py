"""The work that the code of Bansal et al. does, which the headline speed-ups are measured against.

It runs the head at every iteration, a full unroll with a graph on every batch even at alpha 1, and
a separate prefix with a graph. A test keeps the logits of all its iterations.
"""

import torch
from torch import Tensor

from benchmarks.plain.nets import PlainNet
from benchmarks.plain.training import cross_entropy, descend
from dtcore.methods.progressive import Unroll


def unrolled(
    net: PlainNet, inputs: Tensor, iterations: int, state: Tensor | None = None
) -> tuple[list[Tensor], Tensor]:
    """Return the logits of every iteration, and the last state."""
    projected, context = net.start(inputs)
    state = projected if state is None else state
    logits = []
    for _ in range(iterations):
        state = net.step(state, context)
        logits.append(net.read(state))
    return logits, state


def authors_update(
    net: PlainNet, optimizer: torch.optim.Optimizer, inputs: Tensor, targets: Tensor, unroll: Unroll
) -> float:
    alpha, full = net.settings.alpha, unrolled(net, inputs, net.settings.max_iters)[0][-1]
    loss = (1 - alpha) * cross_entropy(net, full, inputs, targets) if alpha < 1 else torch.zeros(())
    if alpha > 0:
        state = unrolled(net, inputs, unroll.n)[1].detach() if unroll.n else None
        logits = unrolled(net, inputs, unroll.k, state)[0][-1]
        loss = loss + alpha * cross_entropy(net, logits, inputs, targets)
    return descend(net, optimizer, loss)


@torch.no_grad()
def authors_accuracy(
    net: PlainNet, inputs: Tensor, targets: Tensor, iterations: int
) -> list[float]:
    kept = torch.stack(unrolled(net, inputs, iterations)[0])
    right = [(net.problem.predict(logits, inputs) == targets).flatten(1).all(1) for logits in kept]
    return [int(solved.sum()) / len(inputs) for solved in right]
