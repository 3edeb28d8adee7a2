"""One update: the method's loss, its gradient, and the optimizer's step."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from dtcore.build import build_network, carried_method, load_weights
from dtcore.config import Settings
from dtcore.data import Examples
from dtcore.devices.precision import arithmetic_for, computing_in
from dtcore.kernels import weights_fixed
from dtcore.methods import Batch, Loss
from dtcore.networks import Network
from dtcore.optim.build import build_optimizer, needs_closure
from dtcore.optim.ema import Average
from dtcore.optim.schedule_free import has_two_modes, in_test_mode
from dtcore.train.attribute_state import AttributeState


class Update:
    """Moves a net's weights by one batch. Nothing here waits for a GPU."""

    def __init__(
        self,
        network: Network,
        settings: Settings,
        saved: dict[str, Any] | None = None,
        begun_in: str = "",
    ) -> None:
        """For a run that is resumed, give what `saved` returned, and its `arithmetic`."""
        self.network, self.settings, self.method = network, settings, carried_method(network)
        self.device = next(network.parameters()).device
        self.arithmetic = arithmetic_for(settings, self.device, begun_in)
        self.optimizer = build_optimizer(network, settings, saved)
        self.average = (
            Average(network, build_network(settings), settings.ema) if settings.ema else None
        )
        self.two_modes = has_two_modes(self.optimizer)
        if self.two_modes:
            self.optimizer.train()  # type: ignore[attr-defined]
        if saved and "trained" in saved:  # The net came with the weights that are tested.
            load_weights(network, saved["trained"])
        self.kept = AttributeState(network, self.optimizer, saved.get("kept", {}) if saved else {})
        self.repeats, half = needs_closure(self.optimizer), self.arithmetic == "float16"
        self.scaler = torch.GradScaler(self.device.type, enabled=half and not self.repeats)
        if self.scaler.is_enabled() and saved and saved.get("scaler"):
            self.scaler.load_state_dict(saved["scaler"])

    def saved(self) -> dict[str, Any]:
        """All that the next update depends on, apart from the weights of `tested`."""
        scaler = {"scaler": self.scaler.state_dict()} if self.scaler.is_enabled() else {}
        trained = {"trained": self.network.state_dict()} if self.average or self.two_modes else {}
        return (
            dict(_on_cpu(self.optimizer.state_dict() | trained))
            | scaler
            | {"kept": self.kept.saved()}
        )

    @property
    def tested(self) -> Network:
        """The net that is validated and stored."""
        return self.average.network if self.average else self.network

    def ready_for_tests(self, examples: Examples) -> AbstractContextManager[None]:
        """Within this, `tested` has the weights to test. `examples` are those of training."""
        sizes = self.settings.batch_size, self.settings.max_iters
        return (
            in_test_mode(self.optimizer, self.network, examples, *sizes)
            if self.two_modes
            else nullcontext()
        )

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        drawn_from = batch.stream.state if self.repeats else None

        def again() -> Tensor:
            batch.stream.state = drawn_from  # type: ignore[assignment]
            self._gradient(loss := self._loss(batch))
            return loss.total

        with weights_fixed(self.network):
            return self.descend(self._loss(batch), again if self.repeats else None)

    def descend(self, loss: Loss, again: Callable[[], Any] | None = None) -> dict[str, Tensor]:
        """Take the optimizer's step, and return the batch's columns of the history."""
        norm, scaler = self._gradient(loss), self.scaler
        scaler.step(self.optimizer, *([again] if again else []))
        scaler.update()
        if self.average:
            self.average.follow()
        # In float16, a gradient that overflows is routine: the scaler skips its step.
        norm = norm.nan_to_num(0, 0) if scaler.is_enabled() else norm
        terms = {name: term.detach().float().mean() for name, term in loss.terms.items()}
        return terms | {"loss": loss.total.detach(), "grad_norm": norm}

    def _loss(self, batch: Batch) -> Loss:
        with computing_in(self.arithmetic, self.device):
            return self.method.loss(self.network, batch)

    def _gradient(self, loss: Loss) -> Tensor:
        """Returns its norm, before it is clipped."""
        self.optimizer.zero_grad(set_to_none=True)  # A parameter that gets none is not updated.
        torch.autograd.backward(self.scaler.scale(loss.total))
        self.scaler.unscale_(self.optimizer)
        reached = [p for p in self.network.parameters() if p.grad is not None]
        norm = torch.nn.utils.get_total_norm([p.grad for p in reached if p.grad is not None])
        if self.settings.clip is not None:
            torch.nn.utils.clip_grads_with_norm_(reached, self.settings.clip, norm)
        return norm


def _on_cpu(state: Any) -> Any:
    """A copy that takes no room on a card, and loads where there is none."""
    if isinstance(state, Tensor):
        return state.detach().to("cpu", copy=True)
    if isinstance(state, dict):
        return {name: _on_cpu(value) for name, value in state.items()}
    return (
        type(state)(map(_on_cpu, state)) if type(state) in (list, tuple) else copy.deepcopy(state)
    )
