"""Adaptive Computation Time (Graves 2016), for any network.

The loss is `(1 - alpha) * full + tau * ponder + alpha * progressive`, where `full` is the loss of
the logits averaged over the steps with their halting weights.
"""

from collections.abc import Sequence
from typing import Annotated

from torch import Tensor

from dtcore.config import Settings
from dtcore.config.declaration import About, SettingError, inheritable
from dtcore.methods.base import AddUp, Batch, Loss, Whole
from dtcore.methods.halting import Halting
from dtcore.networks import Network
from dtcore.results.records import Epoch

PROPORTIONAL_GAIN, INTEGRAL_GAIN = 0.2, 1e-3
TARGET = About(
    "A mean number of steps, which the penalty is adjusted to meet.",
    ge=1,
    affects=("other settings",),
    dry_run_value=None,
)
EPSILON = About("Halt once the outputs sum to `1 - epsilon`.", ge=0, le=1)


class ACT(Halting):
    halting = "act"

    @inheritable
    def __init__(
        self,
        settings: Settings,
        ponder_target: Annotated[float | None, TARGET] = None,
        epsilon: Annotated[float, EPSILON] = 0.01,
        sampled_halting: Annotated[bool, About("Stop at a drawn step, and mix nothing.")] = False,
    ) -> None:
        super().__init__(settings)
        if ponder_target is not None and ponder_target > settings.max_iters:
            cause = f"is {ponder_target:g}, but max_iters caps the steps at {settings.max_iters}."
            raise SettingError("ponder_target", f"{cause} Lower it, or raise the cap.")
        self._target, self._epsilon = ponder_target, epsilon
        self.sampled = sampled_halting

    @classmethod
    def unused_settings(cls, settings: Settings) -> dict[str, str]:
        replaced = () if settings.ponder_target is None else ("tau", "tau_start")
        return dict.fromkeys(replaced, "beside ponder_target. Keep one")

    def loss(self, network: Network, batch: Batch) -> Loss:
        unroll = self.progressive.unroll(batch)
        mixed = self.mix(network, batch, self.thresholds(batch), self.settings.max_iters)
        steps = mixed.steps.sum() / batch.divisor("tokens", mixed.steps.count_nonzero())
        penalty = batch.whole.facts["penalty"] if batch.whole else self.penalty(steps)
        loss = (1 - self._alpha) * self.cross_entropy(mixed.logits, batch)
        loss = loss + penalty * mixed.ponder.sum(1).mean()
        if self._alpha > 0:
            loss = loss + self.progressive.both_terms(network, batch, unroll, full=0).total
        loss, terms = self.with_extra_terms(loss, mixed.states, mixed.logits, batch)
        return Loss(loss, {**terms, "steps": steps})

    def survey(self, network: Network, batch: Batch, add_up: AddUp) -> Whole:
        """With a target, the penalty depends on the steps of the whole batch, so count them."""

        def count_steps(part: Batch) -> Tensor:
            self.progressive.unroll(part)  # Draw as `loss` does.
            return self.mix(
                network, part, self.thresholds(part), self.settings.max_iters
            ).steps.sum()

        whole = super().survey(network, batch, add_up)
        steps = 0 if self._target is None else add_up(whole, count_steps) / whole.facts["tokens"]
        whole.facts["penalty"] = self.penalty(steps)
        return whole

    def begin_epoch(self, history: Sequence[Epoch]) -> None:
        super().begin_epoch(history)
        if self._target is not None:
            self.tau = (history[-1].tau or 0.0) if history else 0.0

    def penalty(self, mean_steps: Tensor | float) -> float:
        """Return the time penalty. With a target, it is a Lagrange multiplier, of either sign."""
        if self._target is None:
            return self.tau
        excess = min(1.0, float(mean_steps) / self._target - 1)
        self.tau += INTEGRAL_GAIN * excess
        return self.tau + PROPORTIONAL_GAIN * excess  # With tau alone, the steps oscillate.
