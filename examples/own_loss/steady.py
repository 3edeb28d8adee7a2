"""A penalty on the state's change, and a metric of how sure a net is."""

from torch import Tensor

from dtcore.config import Settings
from dtcore.methods import Batch, Progressive


class Steady(Progressive):
    """Asks the state to have come to rest by the end of an unroll."""

    def __init__(self, settings: Settings, steadiness: float = 0.1) -> None:
        super().__init__(settings)
        self.steadiness = steadiness

    def extra_terms(self, states: list[Tensor], logits: Tensor, batch: Batch) -> dict[str, Tensor]:
        before, last = states[-2:]
        return {"change": self.steadiness * (last - before).square().mean()}


def least_confidence(logits: Tensor, targets: Tensor, inputs: Tensor) -> Tensor:
    """For each example, the top probability at the position where that is lowest."""
    return logits.softmax(dim=1).amax(dim=1).amin(dim=1)
