"""The places of a batch, in which examples stay from one update to the next with their states."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dtcore.methods.base import Batch
from dtcore.networks.states import State, map_state


class Held(NamedTuple):
    inputs: Tensor
    targets: Tensor
    state: State
    segments: Tensor
    """How many each example has had, or 0 where the place is free."""


class Slots(nn.Module):
    """Batches of each shape have their own. An example that finds its place taken is dropped."""

    keeps_state = True

    def __init__(self, most_segments: int) -> None:
        super().__init__()
        self.most_segments = most_segments
        self.held: dict[tuple[int, ...], Held] = {}
        self.coming: Held | None = None
        self.latest: Tensor | None = None

    def filled(self, batch: Batch) -> Batch:
        """Some optimizers ask for a batch's loss several times, so only a new one moves on."""
        if batch.inputs is not self.latest and self.coming:
            self.held = self.held | {tuple(self.coming.inputs.shape): self.coming}
        self.latest, self.coming = batch.inputs, None
        if not (held := self._held(batch)):
            return batch
        inputs, targets = _mixed(held, held[:2], batch[:2])
        return batch._replace(inputs=inputs, targets=targets)

    def state(self, batch: Batch, first: State) -> State:
        """That of each example in a filled batch. Those that are new have the `first`."""
        return _mixed(held, held.state, first) if (held := self._held(batch)) else first

    def keep(self, batch: Batch, state: State, finished: Tensor) -> None:
        before = held.segments if (held := self._held(batch)) else finished.new_zeros(()).long()
        segments = (before + 1) % self.most_segments * ~finished
        self.coming = Held(batch.inputs, batch.targets, map_state(Tensor.detach, state), segments)

    def _held(self, batch: Batch) -> Held | None:
        return self.held.get(tuple(batch.inputs.shape))


def _mixed(held: Held, old: State, new: State) -> State:
    def chosen(own: Tensor, other: Tensor) -> Tensor:
        return torch.where((held.segments > 0).view(-1, *[1] * (own.dim() - 1)), own, other)

    return map_state(chosen, old, new)
