"""Updates as CUDA graphs. A small net's kernels take longer to launch than to run."""

import torch
from torch import Tensor

from dtcore.devices.precision import computing_in
from dtcore.kernels import fast_paths, weights_fixed
from dtcore.kernels.graphs import Graphs
from dtcore.methods.base import Batch
from dtcore.methods.progressive import Progressive, Unroll
from dtcore.networks.states import State, map_state, tensors_of
from dtcore.plugins.classes import is_plugin
from dtcore.problems import problem_of
from dtcore.train.update import Update

LARGEST_REPLAYED_STATE = 2**22
"""A larger one keeps the GPU busy anyway, and replaying takes up to twice the memory."""


def replayed(update: Update, count: int) -> "Update | Replay":
    """The same update from CUDA graphs, wherever nothing in it has to wait for the GPU.

    `count` is how many updates are to come before the graphs are thrown away.
    """
    settings, method = update.settings, update.method
    positions = problem_of(settings).positions(settings.train_data)
    small = settings.batch_size * settings.width * positions <= LARGEST_REPLAYED_STATE
    # The loss scaler asks whether to step, unless the optimizer is fused.
    waits = update.scaler.is_enabled() and not update.optimizer.defaults.get("fused")
    suits = update.network.replayable and small and not (waits or settings.recompute)
    suits &= len(settings.train_sizes) == 1  # A graph is of one shape.
    suits &= not is_plugin(settings.optimizer)
    can = update.device.type == "cuda" and "replay" not in fast_paths.switched_off
    if suits and can and type(method) is Progressive:
        return Replay(update, method, count)
    return update


class Replay:
    """An update as two graphs, one for `n` and one for `k`. One for each pair is too many."""

    def __init__(self, update: Update, method: Progressive, count: int) -> None:
        self.update, self.method, self.network = update, method, update.network
        self.settings, self.graphs = (
            update.settings,
            Graphs(update.device, self._state, self._reset),
        )
        self.kept: dict[str, Tensor] = {}
        """What the graphs read and write, always at the same addresses."""
        self.prefix: State = None
        self.count, self.done = count, 0

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        drawn = self.method.unroll(batch)
        n, k = unroll = drawn if self.settings.alpha > 0 else Unroll(0, 1)
        self.done += 1
        kind, ahead = (n > 0, self.network.stage(n), k), self.count / self.done - 1
        advances = n > 0 and self.graphs.pays(n, ahead)
        with weights_fixed(self.network):
            if not self.graphs.pays(kind, ahead):
                return self._descend(batch, unroll, None)
            self._keep(inputs=batch.inputs, targets=batch.targets)
            batch = Batch(self.kept["inputs"], self.kept["targets"], batch.stream)
            if advances:
                self.graphs.run(n, lambda: self._advance(batch, n))
            elif n > 0:
                self._advance(batch, n)
            self.graphs.run(kind, lambda: self._keep(**self._descend(batch, unroll, self.prefix)))
        return {name: self.kept[name].clone() for name in ("loss", "grad_norm")}

    @torch.no_grad()
    def _advance(self, batch: Batch, n: int) -> None:
        with computing_in(self.update.arithmetic, self.update.device):
            state = self.network.advance(*self.network.start(batch.inputs), 0, n)
        self.prefix = map_state(torch.empty_like, state) if self.prefix is None else self.prefix
        map_state(torch.Tensor.copy_, self.prefix, state)

    def _descend(self, batch: Batch, unroll: Unroll, prefix: State) -> dict[str, Tensor]:
        full = 1 - self.settings.alpha
        with computing_in(self.update.arithmetic, self.update.device):
            loss = self.method.both_terms(self.network, batch, unroll, full, prefix)
        return self.update.descend(loss)

    def _state(self) -> list[Tensor]:
        """Every tensor that an update changes in place."""
        update, scaler = self.update, self.update.scaler
        moments = [each for state in update.optimizer.state.values() for each in state.values()]
        scaling = [scaler._scale, scaler._growth_tracker] if scaler.is_enabled() else []
        found = [*self.network.state_dict().values(), *moments, *scaling, *self.kept.values()]
        found += [
            *tensors_of(self.prefix),
            *(update.tested.state_dict().values() if update.average else ()),
        ]
        return [each for each in found if isinstance(each, Tensor)]

    def _reset(self) -> None:
        """Forget an update that was cut short, and the gradients that a graph's memory holds."""
        self.update.optimizer.zero_grad()
        self.update.scaler.update(self.update.scaler.get_scale())
        torch.clear_autocast_cache()

    def _keep(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            if name not in self.kept:
                self.kept[name] = torch.empty_like(tensor)
            self.kept[name].copy_(tensor)
