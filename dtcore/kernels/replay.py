"""Updates as CUDA graphs. A small net's kernels take longer to launch than to run."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.devices import fast_paths
from dtcore.devices.precision import Arithmetic, autocast_to
from dtcore.kernels import weights_fixed
from dtcore.kernels.graphs import Graphs
from dtcore.methods import Batch, Loss, Method
from dtcore.methods.progressive import Progressive, Unroll
from dtcore.networks import Network
from dtcore.networks.states import State, map_state, tensors_of
from dtcore.optim.ema import MovingAverage
from dtcore.plugins.classes import is_plugin
from dtcore.problems import problem_of

LARGEST_REPLAYED_STATE = 2**22
"""A larger state keeps the GPU busy anyway, and replaying takes up to twice the memory."""


class PlainUpdate(Protocol):
    """What a replay needs of `train.update.Update`, which this layer may not import."""

    settings: Settings
    network: Network
    ema: MovingAverage | None
    method: Method
    device: torch.device
    arithmetic: Arithmetic
    optimizer: torch.optim.Optimizer
    scaler: torch.GradScaler

    def __call__(self, batch: Batch) -> dict[str, Tensor]: ...

    def step(self, loss: Loss) -> dict[str, Tensor]: ...


def replayed(update: PlainUpdate, count: int) -> Callable[[Batch], dict[str, Tensor]]:
    """Return a replay of the update if it qualifies, and otherwise the update itself.

    `count` is how many updates are to come before the graphs are thrown away.
    """
    settings = update.settings
    positions = problem_of(settings).positions(settings.train_data)
    if (
        update.device.type == "cuda"
        and "replay" not in fast_paths.switched_off
        and update.network.replayable
        and type(update.method) is Progressive
        and settings.batch_size * settings.width * positions <= LARGEST_REPLAYED_STATE
        and len(settings.train_sizes) == 1  # A graph has one shape.
        and not (settings.recompute or is_plugin(settings.optimizer))
        # The loss scaler waits for the GPU to decide on a step, unless the optimizer is fused.
        and (update.optimizer.defaults.get("fused") or not update.scaler.is_enabled())
    ):
        return Replay(update, update.method, count)
    return update


class Replay:
    """An update as two graphs, one for `n` and one for `k`. A graph for each pair is too many."""

    def __init__(self, update: PlainUpdate, method: Progressive, count: int) -> None:
        self.update, self.method, self.network = update, method, update.network
        self.alpha = update.settings.alpha
        self.graphs = Graphs(update.device, self._changed_tensors, self._reset)
        self.static: dict[str, Tensor] = {}
        """What the graphs read and write, always at the same addresses."""
        self.prefix: State = None
        """The state after `n` iterations, which the first graph leaves for the second."""
        self.count, self.done = count, 0

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        drawn = self.method.unroll(batch)
        n, k = unroll = drawn if self.alpha > 0 else Unroll(0, 1)
        self.done += 1
        ahead = self.count / self.done - 1
        step_key = (n > 0, self.network.stage(n), k)
        replays_prefix = n > 0 and self.graphs.pays(n, ahead)
        with weights_fixed(self.network):
            if not self.graphs.pays(step_key, ahead):
                return self._step(batch, unroll, None)
            self._store(inputs=batch.inputs, targets=batch.targets)
            batch = Batch(self.static["inputs"], self.static["targets"], batch.stream)
            if replays_prefix:
                self.graphs.run(n, lambda: self._run_prefix(batch, n))
            elif n > 0:
                self._run_prefix(batch, n)
            self.graphs.run(step_key, lambda: self._store(**self._step(batch, unroll, self.prefix)))
        return {name: self.static[name].clone() for name in ("loss", "grad_norm")}

    @torch.no_grad()
    def _run_prefix(self, batch: Batch, n: int) -> None:
        with autocast_to(self.update.arithmetic, self.update.device):
            state = self.network.advance(*self.network.start(batch.inputs), 0, n)
        if self.prefix is None:
            self.prefix = map_state(torch.empty_like, state)
        map_state(torch.Tensor.copy_, self.prefix, state)

    def _step(self, batch: Batch, unroll: Unroll, prefix: State) -> dict[str, Tensor]:
        with autocast_to(self.update.arithmetic, self.update.device):
            loss = self.method.both_terms(self.network, batch, unroll, 1 - self.alpha, prefix)
        return self.update.step(loss)

    def _changed_tensors(self) -> list[Tensor]:
        """Return every tensor that an update changes in place."""
        update = self.update
        changed = [*self.network.state_dict().values(), *self.static.values()]
        changed += tensors_of(self.prefix)
        for moments in update.optimizer.state.values():
            changed += moments.values()
        if update.scaler.is_enabled():
            changed += [update.scaler._scale, update.scaler._growth_tracker]
        if update.ema:
            changed += update.ema.averages.values()
        return [value for value in changed if isinstance(value, Tensor)]

    def _reset(self) -> None:
        """Forget an update that was cut short, and the gradients that a graph's memory holds."""
        self.update.optimizer.zero_grad()
        self.update.scaler.update(self.update.scaler.get_scale())
        torch.clear_autocast_cache()

    def _store(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            if name not in self.static:
                self.static[name] = torch.empty_like(tensor)
            self.static[name].copy_(tensor)
