"""PonderNet (Banino et al. 2021, arXiv 2107.05407), for any network.

Step n halts with chance l_n, so the net stops there with chance p_n = l_n * prod(1 - l_j, j < n).
The loss is `(1 - alpha) * sum(p_n * loss_n) + tau * KL(p || prior) + alpha * progressive`.
A test draws each example's halt and answers with that step, which ACT's sampled halting does too.
"""

import math
from functools import partial
from typing import Annotated

import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.declaration import About, inheritable
from dtcore.methods.base import Batch, Loss, joined
from dtcore.methods.halting import Halting
from dtcore.methods.targets import by_example, losses
from dtcore.networks import Network
from dtcore.networks.states import State, map_state

PRIOR = About("PonderNet's prior chance of halting at a step.", gt=0, lt=1, added=True)
UNROLLED_UNTIL = 0.95
"""Training steps on until every example of the batch would have halted with this chance."""
LEAST_CHANCE = 1e-6


class PonderNet(Halting):
    halting, title = "ponder", "PonderNet"

    @inheritable
    def __init__(self, settings: Settings, ponder_prior: Annotated[float, PRIOR] = 0.2) -> None:
        super().__init__(settings)
        self._prior = ponder_prior

    def share(self, network: Network, state: State, scored: Tensor | None, left: Tensor) -> Tensor:
        return left * super().share(network, state, scored, left)

    def loss(self, network: Network, batch: Batch) -> Loss:
        problem, inputs = self._problem, batch.inputs
        present, scored = problem.present(inputs), problem.counted_positions(inputs, batch.targets)
        unroll, draws = self.progressive.unroll(batch), self.thresholds(batch)
        state, context = network.start(inputs)
        states, answers, sums = [state], list[Tensor](), draws.new_zeros(3)
        for index, token in enumerate(network.tokens(context)):
            taken, chances = self._steps(network, state, token, scored, present[:, index])
            logits = [network.read(each) for each in taken]
            by_step = torch.stack([self._losses(each, batch, scored, index) for each in logits])
            log_p = log_halting(chances)
            p, numbers = log_p.exp(), torch.arange(1, len(taken) + 1, device=inputs.device)
            each = (
                (p * by_step).sum(0),
                divergence(log_p, self._prior),
                numbers.to(p) @ p,
            )
            sums = sums + (torch.stack(each) * present[:, index]).sum(dim=1)
            halt = (1 - p.cumsum(0)[:-1] > draws[:, index]).sum(0)  # The next token gets this step.
            state = map_state(partial(_chosen, halt), *taken)
            states, answers = [*states, *taken], [*answers, _chosen(halt, *logits)]
        expected, kl = sums[:2] / len(inputs)
        loss = (1 - self._alpha) * expected + self.tau * kl
        if self._alpha > 0:
            loss = loss + self.progressive.both_terms(network, batch, unroll, full=0).total
        loss, terms = self.with_extra_terms(loss, states, joined(answers), batch)
        return Loss(loss, {"kl": kl, **terms, "steps": sums[2] / present.sum()})

    def _steps(
        self, network: Network, state: State, token: State, scored: Tensor | None, present: Tensor
    ) -> tuple[list[State], Tensor]:
        """The states on one token, and each one's chance of halting as `[steps, batch]`."""
        states, chances, left = [], [], present.float()
        for done in range(self.settings.max_iters):
            states.append(state := network.iterate(state, token, done))
            chances.append(self.share(network, state, scored, torch.ones_like(left)))
            if (left := left * (1 - chances[-1].detach())).max() < 1 - UNROLLED_UNTIL:
                break
        return states, torch.stack(chances)

    def _losses(self, logits: Tensor, batch: Batch, scored: Tensor | None, token: int) -> Tensor:
        """Each example's: the sum over a token's outputs, or the mean over a grid's positions."""
        own = (slice(None), slice(token, token + 1)) if self._in_tokens else ...
        each = by_example(losses(self._problem, logits, batch.targets[own], self._smoothing))
        counted = torch.ones_like(each) if scored is None else by_example(scored[own])
        total = (each * counted).sum(dim=1)
        return total if self._in_tokens else total / counted.sum(dim=1).clamp(min=1)


def log_halting(chances: Tensor) -> Tensor:
    """log p, as `[steps, batch]`. The last step takes all that is left."""
    chances = chances[:-1].clamp(LEAST_CHANCE, 1 - LEAST_CHANCE)
    nothing = chances.new_zeros(1, chances.shape[1])
    return torch.cat([chances.log(), nothing]) + torch.cat([nothing, (-chances).log1p().cumsum(0)])


def divergence(log_p: Tensor, prior: float) -> Tensor:
    """KL(p || g) for each example, where g is geometric, cut at the last step and renormalised."""
    log_g = (torch.arange(len(log_p), device=log_p.device) * math.log1p(-prior)).log_softmax(0)
    return (log_p.exp() * (log_p - log_g[:, None])).sum(0)


def _chosen(step: Tensor, *by_step: Tensor) -> Tensor:
    return torch.stack(by_step)[step, torch.arange(len(step), device=step.device)]
