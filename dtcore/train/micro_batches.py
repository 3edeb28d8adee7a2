"""The gradient of a batch as a sum over its parts, which one worker or several take in turn.

Three things make the sum equal the gradient of the whole batch:

- The method first surveys the whole batch, for what a part cannot know, such as how many positions
  are scored in all.
- Every part starts from the same random stream, buffers and attributes. So all the parts have the
  same depth, and a counter goes up once in an update.
- A part's loss is weighted by its share of the examples.

Only torch's generator differs between the parts, so that dropout does not repeat its masks.
"""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dtcore.build import attached_method
from dtcore.devices.seeding import torch_seeded
from dtcore.methods import Batch, Loss
from dtcore.methods.base import Whole
from dtcore.networks import Network
from dtcore.networks.snapshot import Snapshot
from dtcore.networks.state_dicts import can_be_averaged
from dtcore.train.workers import Workers

Key = tuple[str, Any]
"""What kind of tensor is being summed, and which one."""


class MicroBatches:
    def __init__(
        self,
        network: Network,
        parts: list[range],
        workers: Workers,
        autocast: Callable[[], AbstractContextManager[object]],
    ) -> None:
        self.network, self.method = network, attached_method(network)
        self.parts, self.workers, self.autocast = parts, workers, autocast

    def backward(self, batch: Batch, scale: Callable[[Tensor], Tensor]) -> Loss:
        """Give every parameter the gradient of the whole batch, and return its loss."""
        whole = self._survey(batch)
        start = _Start(self.network, batch)
        sums: dict[Key, Tensor] = {}
        for number, rows in enumerate(self.parts):
            share = len(rows) / len(batch.inputs)
            with start.again(rows.start):
                with self.autocast():
                    loss = self.method.loss(self.network, whole.part(rows, batch))
                if number == 0:
                    self.network.zero_grad()
                if loss.total.requires_grad:
                    torch.autograd.backward(scale(share * loss.total))
            results: dict[Key, Tensor] = {("loss", ""): loss.total.detach()}
            results |= {("term", name): t.detach().float().mean() for name, t in loss.terms.items()}
            for key, value in (results | start.changes_of_buffers()).items():
                sums[key] = sums.get(key, 0) + share * value
        if self.workers.count > 1:
            sums = self._over_workers(sums, batch.inputs.device)
        start.change_buffers(sums)
        return Loss(
            sums["loss", ""], {name: t for (kind, name), t in sums.items() if kind == "term"}
        )

    @torch.no_grad()
    def _survey(self, batch: Batch) -> Whole:
        def add_up(
            whole: Whole, measure: Callable[[Batch], Tensor], at_once: bool = False
        ) -> Tensor:
            start, total = _Start(self.network, batch), torch.tensor(0)
            for rows in [range(len(batch.inputs))] if at_once else self.parts:
                with start.again(rows.start):
                    total = total + measure(whole.part(rows, batch))
            start.restore()
            return total if at_once else self.workers.add_up({"": total}, total.device)[""]

        with self.autocast():
            return self.method.survey(self.network, batch, add_up)

    def _over_workers(self, sums: dict[Key, Tensor], device: torch.device) -> dict[Key, Tensor]:
        """Add up these sums, the gradients and the carried states, in one exchange."""
        weights, carried = list(self.network.parameters()), self.method.carried()
        own = sums | {("carried", number): tensor for number, tensor in enumerate(carried)}
        own |= {("gradient", n): w.grad for n, w in enumerate(weights) if w.grad is not None}
        totals = self.workers.add_up(own, device)
        for (kind, number), total in totals.items():
            if kind == "carried":
                carried[number].copy_(total)
            elif kind == "gradient":  # A fused optimizer needs it to be laid out as its weight is.
                weight = weights[number]
                weight.grad = total if total.is_sparse else torch.empty_like(weight).copy_(total)
        return totals


class _Start:
    """All that computing a loss may change, as it was before the first part."""

    def __init__(self, network: Network, batch: Batch) -> None:
        self._stream, self._stream_state = batch.stream, batch.stream.state
        self._seed = copy.copy(batch.stream).random_raw()
        self._device = batch.inputs.device
        self._python, self._numpy = random.getstate(), np.random.get_state()
        self._network = Snapshot(network)

    @contextmanager
    def again(self, first_row: int) -> Iterator[None]:
        self.restore()
        with torch_seeded((self._seed + first_row) % 2**63, self._device):
            yield

    def restore(self) -> None:
        self._stream.state = self._stream_state
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        self._network.restore()

    def changes_of_buffers(self) -> dict[Key, Tensor]:
        """Return how far one part moved each buffer of real numbers, such as a running mean."""
        changes: dict[Key, Tensor] = {}
        for number, (module, name, before) in enumerate(self._network.buffers):
            after = module._buffers[name]
            if before is not None and can_be_averaged(after) and before.shape == after.shape:
                change = after.detach() - before.nan_to_num(0, 0, 0)  # A minimum starts infinite.
                changes["buffer", number] = change.where(after != before, 0)
        return changes

    def change_buffers(self, sums: dict[Key, Tensor]) -> None:
        """Move those buffers by the mean of all the parts' changes."""
        for number, (module, name, before) in enumerate(self._network.buffers):
            if (change := sums.get(("buffer", number))) is not None and before is not None:
                moved = before.nan_to_num(0, 0, 0) + change
                getattr(module, name).data = moved.where(change != 0, before)
