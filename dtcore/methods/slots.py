"""For `carry`: each row of a batch is a slot, in which an example stays for several updates.

Checkpoints store the attributes of `Slots`, and the class `Held`, by name. Do not rename them.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dtcore.methods.base import Batch
from dtcore.methods.targets import broadcast_like
from dtcore.networks.states import State, map_state, select_rows


class Held(NamedTuple):
    inputs: Tensor
    targets: Tensor
    state: State
    segments: Tensor
    """How many segments each example has had. 0 marks a free slot."""

    def or_else(self, held: State, new: State) -> State:
        """Take the rows of occupied slots from `held`, and the other rows from `new`."""
        occupied = self.segments > 0
        return map_state(lambda a, b: torch.where(broadcast_like(occupied, a), a, b), held, new)


class Slots(nn.Module):
    """Each shape of batch has separate slots. A new example whose slot is occupied is dropped."""

    keeps_state = True

    def __init__(self, max_segments: int) -> None:
        super().__init__()
        self.max_segments = max_segments
        self.held: dict[tuple[int, ...], Held] = {}
        self.coming: Held | None = None
        """What the slots will hold when the next batch comes."""
        self.latest: Tensor | None = None
        """The last batch's inputs. Some optimizers ask for one batch's loss several times."""

    def fill(self, batch: Batch) -> Batch:
        """Return the batch with the carried examples in their slots."""
        if batch.inputs is not self.latest and self.coming:
            self.held = self.held | {tuple(self.coming.inputs.shape): self.coming}
        self.latest, self.coming = batch.inputs, None
        if not (held := self.held.get(batch.inputs.shape)):
            return batch
        inputs, targets = held.or_else((held.inputs, held.targets), (batch.inputs, batch.targets))
        return batch._replace(inputs=inputs, targets=targets)

    def state(self, batch: Batch, first_state: State) -> State:
        """Return the carried state of a filled batch. New examples get `first_state`."""
        held = self._held_for(batch)
        return held.or_else(held.state, first_state) if held else first_state

    def segments_before(self, batch: Batch) -> Tensor | int:
        """Return how many segments each example of a filled batch has had."""
        held = self._held_for(batch)
        return held.segments if held else 0

    def carry(self, batch: Batch, state: State, finished: Tensor) -> None:
        """Hold the batch for the next update, but free the slots of the examples that are done."""
        segments = (self.segments_before(batch) + 1) % self.max_segments * ~finished
        state = map_state(Tensor.detach, state)
        if (whole := batch.whole) is None:
            self.coming = Held(batch.inputs, batch.targets, state, segments)
            return

        def blank(rows: Tensor) -> Tensor:
            return rows.new_zeros(len(whole.inputs), *rows.shape[1:])

        if self.coming is None:
            self.coming = Held(
                whole.inputs, whole.targets, map_state(blank, state), blank(segments)
            )
        self.coming.segments[batch.rows] = segments
        map_state(Tensor.copy_, select_rows(self.coming.state, batch.rows), state)

    def _held_for(self, batch: Batch) -> Held | None:
        held = self.held.get((batch.whole or batch).inputs.shape)
        return held and Held(*(select_rows(field, batch.rows) for field in held))
