"""PonderNet (Banino et al. 2021, arXiv 2107.05407), for any network.

Step n halts with probability l_n, so the net stops there with p_n = l_n * prod(1 - l_j, j < n).
The loss is `(1 - alpha) * sum(p_n * loss_n) + tau * KL(p || prior) + alpha * progressive`.
A test draws each example's halting step and answers with that step, like ACT's sampled halting.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated

import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.declaration import About, inheritable
from dtcore.devices.transfer import to_device
from dtcore.methods.base import AddUp, Batch, Loss, Whole, join_tokens
from dtcore.methods.halting import Halting
from dtcore.methods.targets import by_example
from dtcore.networks import Network
from dtcore.networks.states import State, map_state

PRIOR = About("PonderNet's prior chance of halting at a step.", gt=0, lt=1, added=True)
UNROLL_UNTIL = 0.95
"""Training unrolls until every example of the batch would have halted with this probability."""
MIN_PROBABILITY = 1e-6


class PonderNet(Halting):
    halting = "ponder"

    @inheritable
    def __init__(self, settings: Settings, ponder_prior: Annotated[float, PRIOR] = 0.2) -> None:
        super().__init__(settings)
        self._prior = ponder_prior

    def halting_output(
        self, network: Network, state: State, scored: Tensor | None, left: Tensor
    ) -> Tensor:
        return left * super().halting_output(network, state, scored, left)

    def loss(self, network: Network, batch: Batch) -> Loss:
        present = self._problem.present(batch.inputs)
        scored = self._problem.counted_positions(batch.inputs, batch.targets)
        unroll = self.progressive.unroll(batch)
        state, context = network.start(batch.inputs)
        all_states, logits_by_token = [state], []
        sums = torch.zeros(3, device=present.device)  # The expected loss, the KL and the steps.
        for index, (states, log_p, drawn) in enumerate(
            self._tokens(network, batch, state, context)
        ):
            logits = [network.read(step_state) for step_state in states]
            losses = self._losses(logits, batch, scored, index)
            p, numbers = log_p.exp(), torch.arange(1, len(states) + 1, device=log_p.device)
            per_example = (p * losses).sum(0), divergence(log_p, self._prior), numbers.to(p) @ p
            sums = sums + (torch.stack(per_example) * present[:, index]).sum(dim=1)
            all_states += states
            logits_by_token.append(_at_step(drawn, *logits))
        expected_loss, kl = sums[:2] / len(batch.inputs)
        loss = (1 - self._alpha) * expected_loss + self.tau * kl
        if self._alpha > 0:
            loss = loss + self.progressive.both_terms(network, batch, unroll, full=0).total
        loss, terms = self.with_extra_terms(loss, all_states, join_tokens(logits_by_token), batch)
        steps = sums[2] / batch.divisor("tokens", present.sum())
        return Loss(loss, {"kl": kl, **terms, "steps": steps})

    def survey(self, network: Network, batch: Batch, add_up: AddUp) -> Whole:
        """Find how far the whole batch is unrolled on each token, which is as far as any part."""

        def steps_taken(part: Batch) -> Tensor:
            self.progressive.unroll(part)  # Draw as `loss` does.
            tokens = self._tokens(network, part, *network.start(part.inputs))
            depths = torch.tensor([len(states) for states, _, _ in tokens])
            taken = torch.arange(self.settings.max_iters) < depths[:, None]
            return to_device(taken.long(), part.inputs.device)

        whole = super().survey(network, batch, add_up)
        # In a sequence, each token's depth affects the next, so the parts cannot be taken in turn.
        taken = add_up(whole, steps_taken, at_once=self._is_sequence)
        whole.facts["depths"] = taken.count_nonzero(dim=1).tolist()
        return whole

    def _tokens(
        self, network: Network, batch: Batch, state: State, context: State
    ) -> Iterator[tuple[list[State], Tensor, Tensor]]:
        """For each token, yield its states, log p, and the drawn step that the next starts from."""
        present, thresholds = self._problem.present(batch.inputs), self.thresholds(batch)
        scored = self._problem.counted_positions(batch.inputs, batch.targets)
        depths = batch.whole.facts.get("depths") if batch.whole else None
        for index, token in enumerate(network.tokens(context)):
            states, lambdas, left = [], [], present[:, index].float()
            for done in range(depths[index] if depths else self.settings.max_iters):
                state = network.iterate(state, token, done)
                states.append(state)
                lambdas.append(self.halting_output(network, state, scored, torch.ones_like(left)))
                left = left * (1 - lambdas[-1].detach())
                if not depths and left.max() < 1 - UNROLL_UNTIL:
                    break
            log_p = log_halting(torch.stack(lambdas))
            drawn = (1 - log_p.exp().cumsum(0)[:-1] > thresholds[:, index]).sum(0)
            yield states, log_p, drawn
            state = map_state(partial(_at_step, drawn), *states)

    def _losses(
        self, logits: list[Tensor], batch: Batch, scored: Tensor | None, token: int
    ) -> Tensor:
        """Return `[steps, batch]`: the sum over a token's outputs, or the mean over a grid."""
        where = (slice(None), slice(token, token + 1)) if self._is_sequence else ...
        targets = torch.cat([batch.targets[where]] * len(logits))
        losses = self._position_losses(torch.cat(logits), targets)
        losses = losses.reshape(len(logits), len(batch.inputs), -1)
        mask = torch.ones_like(losses[0]) if scored is None else by_example(scored[where])
        total = (losses * mask).sum(dim=2)
        return total if self._is_sequence else total / mask.sum(dim=1).clamp(min=1)


def log_halting(lambdas: Tensor) -> Tensor:
    """Return log p as `[steps, batch]`. The last step takes all the remaining probability."""
    lambdas = lambdas[:-1].clamp(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    zeros = lambdas.new_zeros(1, lambdas.shape[1])
    return torch.cat([lambdas.log(), zeros]) + torch.cat([zeros, (-lambdas).log1p().cumsum(0)])


def divergence(log_p: Tensor, prior: float) -> Tensor:
    """Return each example's KL(p || g). g is geometric, cut at the last step and renormalised."""
    log_g = (torch.arange(len(log_p), device=log_p.device) * math.log1p(-prior)).log_softmax(0)
    return (log_p.exp() * (log_p - log_g[:, None])).sum(0)


def _at_step(step: Tensor, *by_step: Tensor) -> Tensor:
    return torch.stack(by_step)[step, torch.arange(len(step), device=step.device)]
