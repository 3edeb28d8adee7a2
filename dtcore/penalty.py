"""The time penalty tau through training: fixed, on a schedule, or steered to a number of steps."""

from collections.abc import Sequence

from dtcore.config import Settings
from dtcore.history import Epoch

PROPORTIONAL_GAIN = 0.2
INTEGRAL_GAIN = 1e-3


class Penalty:
    """For the epoch that follows `history`, which is all the state there is."""

    def __init__(self, settings: Settings, history: Sequence[Epoch] = ()) -> None:
        self.target, self.tau = settings.ponder_target, settings.tau
        if self.target is not None:
            self.tau = (history[-1].tau or 0.0) if history else 0.0
        elif settings.tau_start is not None and len(history) + 1 < settings.epochs:
            progress = len(history) / (settings.epochs - 1)
            self.tau = settings.tau_start ** (1 - progress) * settings.tau**progress

    def for_batch(self, mean_steps: float) -> float:
        """With a target, tau is the multiplier of an augmented Lagrangian, and may be negative.

        The steps integrate tau, so the multiplier alone would make them swing.
        """
        if self.target is None:
            return self.tau
        excess = min(1.0, mean_steps / self.target - 1)
        self.tau += INTEGRAL_GAIN * excess
        return self.tau + PROPORTIONAL_GAIN * excess
