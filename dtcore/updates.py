"""One update of a net's weights. On a GPU it never waits for the device, except under ACT."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.graphs import Graphs
from dtcore.halting import think, thresholds
from dtcore.hardware import actual_precision, training_in
from dtcore.loss import Unroll, training_loss
from dtcore.networks import Network
from dtcore.optim import build_optimizer
from dtcore.penalty import Penalty
from dtcore.problems import problem_of

LARGEST_REPLAYED_STATE = 2**22
"""A larger one keeps the GPU busy anyway, and replaying takes up to twice the memory."""


class Updater:
    def __init__(self, network: Network, settings: Settings, saved: dict[str, Any] | None) -> None:
        """`saved` is the optimizer's state, of a run that is resumed."""
        self.network, self.settings = network, settings
        self.device = next(network.parameters()).device
        self.optimizer = build_optimizer(network, settings, saved)
        half = actual_precision(settings.precision, self.device) == "float16"
        self.scaler = torch.GradScaler(self.device.type, enabled=half)

    def __call__(
        self,
        inputs: Tensor,
        targets: Tensor,
        unroll: Unroll,
        penalty: Penalty | None = None,
        stream: np.random.BitGenerator | None = None,
    ) -> Tensor:
        """Returns the loss, the gradient's norm and ACT's mean steps, on the device."""
        network, settings = self.network, self.settings
        thought, steps, tau = None, inputs.new_zeros(()), 0.0
        with training_in(settings.precision, self.device):
            if settings.act or settings.recurrent:
                threshold = thresholds(settings, inputs, stream or np.random.PCG64(0))
                thought = think(network, settings, inputs, threshold, settings.max_iters)
            if settings.act and thought:
                steps = thought.steps.sum() / thought.steps.count_nonzero()
                tau = (penalty or Penalty(settings)).for_batch(float(steps))
            loss = training_loss(network, settings, inputs, targets, unroll, thought, tau)
        return torch.stack([loss.detach(), self._descend(loss), steps])

    def _descend(self, loss: Tensor) -> Tensor:
        """Take the step, and return the gradient's norm."""
        optimizer, scaler = self.optimizer, self.scaler
        optimizer.zero_grad(set_to_none=True)  # A parameter that gets no gradient is not updated.
        torch.autograd.backward(scaler.scale(loss))
        scaler.unscale_(optimizer)
        reached = [p for p in self.network.parameters() if p.grad is not None]
        norm = torch.nn.utils.get_total_norm([p.grad for p in reached if p.grad is not None])
        if self.settings.clip is not None:
            torch.nn.utils.clip_grads_with_norm_(reached, self.settings.clip, norm)
        scaler.step(optimizer)
        scaler.update()
        # In float16, a gradient that overflows is routine: the scaler skips its step.
        return norm.nan_to_num(0, 0) if scaler.is_enabled() else norm


class ReplayingUpdater(Updater):
    """An update as two CUDA graphs, one for `n` and one for `k`: one for each pair is too many."""

    def __init__(self, network: Network, settings: Settings, saved: dict[str, Any] | None) -> None:
        super().__init__(network, settings, saved)
        self.graphs = Graphs(self.device)
        self.kept: dict[str, Tensor] = {}
        """What the graphs read and write, always at the same addresses."""

    def __call__(
        self,
        inputs: Tensor,
        targets: Tensor,
        unroll: Unroll,
        penalty: Penalty | None = None,
        stream: np.random.BitGenerator | None = None,
    ) -> Tensor:
        self._keep(inputs=inputs, targets=targets)
        n, k = unroll = unroll if self.settings.alpha > 0 else Unroll(0, 1)
        if n > 0:
            self.graphs.run(n, lambda: self._advance(n))
        self.graphs.run((n > 0, self.network.stage(n), k), lambda: self._learn(unroll))
        return self.kept["measured"].clone()

    @torch.no_grad()
    def _advance(self, n: int) -> None:
        with training_in(self.settings.precision, self.device):
            self._keep(prefix=self.network.advance(*self.network.start(self.kept["inputs"]), 0, n))

    def _learn(self, unroll: Unroll) -> None:
        batch, prefix = (self.kept["inputs"], self.kept["targets"]), self.kept.get("prefix")
        with training_in(self.settings.precision, self.device):
            loss = training_loss(self.network, self.settings, *batch, unroll, prefix=prefix)
        self._keep(measured=torch.stack([loss.detach(), self._descend(loss), loss.new_zeros(())]))

    def _keep(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            if name not in self.kept:
                self.kept[name] = torch.empty_like(tensor)
            self.kept[name].copy_(tensor)


def build_updater(
    network: Network, settings: Settings, saved: dict[str, Any] | None = None
) -> Updater:
    device = next(network.parameters()).device
    positions = problem_of(settings).positions(settings.train_data)
    small = settings.batch_size * settings.width * positions <= LARGEST_REPLAYED_STATE
    half = actual_precision(settings.precision, device) == "float16"
    # ACT asks which examples go on, and the scaler, unless the optimizer is fused, whether to step.
    waits = settings.act or (half and settings.optimizer in ("radam", "muon"))
    replays = network.replayable and small and not (waits or settings.recompute)
    kind = ReplayingUpdater if replays and device.type == "cuda" else Updater
    return kind(network, settings, saved)
