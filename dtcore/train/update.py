"""One update: the method's loss, its gradient, and the optimizer's step."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from dtcore.build import attached_method
from dtcore.config import Settings
from dtcore.data import Examples
from dtcore.devices.precision import arithmetic_for, autocast_to
from dtcore.kernels import sped_up, weights_fixed
from dtcore.kernels.compiled_step import CompiledStep
from dtcore.kernels.replay import replayed
from dtcore.methods import Batch, Loss
from dtcore.networks import Network
from dtcore.networks.modes import start_training
from dtcore.networks.state_dicts import copied_to_cpu, load_weights, tensors_in
from dtcore.optim.build import build_optimizer, needs_closure, restore_optimizer
from dtcore.optim.ema import MovingAverage
from dtcore.optim.group_rates import GroupRates
from dtcore.optim.schedule_free import eval_weights, is_schedule_free
from dtcore.plugins.classes import is_plugin
from dtcore.train.attribute_state import AttributeState
from dtcore.train.execution import AS_USUAL, Execution
from dtcore.train.micro_batches import MicroBatches
from dtcore.train.module_state import ModuleState
from dtcore.train.workers import ALONE, Workers


class Update:
    """Trains a net on one batch at each call, without ever waiting for a GPU."""

    def __init__(
        self,
        network: Network,
        settings: Settings,
        saved: dict[str, Any] | None = None,
        begun_in: str = "",
        execution: Execution = AS_USUAL,
        workers: Workers = ALONE,
    ) -> None:
        """To resume a run, give its `state_dict()` as `saved`, and its precision as `begun_in`."""
        self.network = network
        self.settings = settings
        self.method = attached_method(network)
        self.device = next(network.parameters()).device
        self.arithmetic = arithmetic_for(settings, self.device, begun_in)

        self.workers, parts = workers, execution.parts(settings, workers.rank)
        self.micro_batches = self.compiled_step = None
        if execution.splits(settings):
            self.micro_batches = MicroBatches(network, parts, workers, self._autocast)
        if execution.compile is True:
            self.compiled_step = CompiledStep(network, {len(rows) for rows in parts})

        # A replay is checked bit for bit against the plain update.
        self._may_replay = execution.repeatable and not (self.micro_batches or self.compiled_step)

        start_training(network)
        self.optimizer = build_optimizer(network, settings)
        self.rates = GroupRates(self.optimizer, network, settings)
        if saved:
            restore_optimizer(self.optimizer, settings, saved)
        self.uses_closure = needs_closure(self.optimizer)
        scales_loss = self.arithmetic == "float16" and not self.uses_closure
        self.scaler = torch.GradScaler(self.device.type, enabled=scales_loss)

        # With `ema` or a schedule-free optimizer, the evaluated weights are not the trained ones.
        self.ema = MovingAverage(network, settings.ema) if settings.ema else None
        self.schedule_free = is_schedule_free(self.optimizer)
        if self.schedule_free:
            self.optimizer.train()  # type: ignore[attr-defined]

        saved = saved or {}
        if "trained" in saved:  # The net arrived with the evaluated weights.
            load_weights(network, saved["trained"])
        if scales_loss and saved.get("scaler"):
            self.scaler.load_state_dict(saved["scaler"])
        self.attributes = AttributeState(network, self.optimizer, saved.get("kept", {}))
        self.modules = ModuleState(network, saved.get("modules", {}))

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        """Update the weights, and return the batch's metrics."""
        closure = self._closure(batch) if self.uses_closure else None
        with (weights_fixed if self.compiled_step else sped_up)(self.network):
            return self._apply(self._gradient(batch), closure)

    def fastest(self, count: int) -> Callable[[Batch], dict[str, Tensor]]:
        """Return this update, or CUDA graphs of it if they pay over `count` more updates."""
        return replayed(self, count) if self._may_replay else self

    def step(self, loss: Loss) -> dict[str, Tensor]:
        """Update the weights by a loss that the caller has computed."""
        return self._apply(self._backward(loss))

    def _gradient(self, batch: Batch) -> Loss:
        """Give the parameters the gradient of the batch's loss."""
        if self.micro_batches:
            return self.micro_batches.backward(batch, self.scaler.scale)
        with self._autocast():
            loss = self.method.loss(self.network, batch)
        return self._backward(loss)

    def _autocast(self) -> torch.autocast:
        return autocast_to(self.arithmetic, self.device)

    def _backward(self, loss: Loss) -> Loss:
        self.network.zero_grad()  # A parameter with no gradient is not updated.
        torch.autograd.backward(self.scaler.scale(loss.total))
        return loss

    def _apply(self, loss: Loss, closure: Callable[[], Tensor] | None = None) -> dict[str, Tensor]:
        grad_norm = self._clip()
        if closure:
            self.scaler.step(self.optimizer, closure)
        else:
            self.scaler.step(self.optimizer)
        self.scaler.update()
        if self.ema:
            self.ema.follow()

        if self.scaler.is_enabled():  # An overflow is routine in float16: the step is skipped.
            grad_norm = grad_norm.nan_to_num(0, 0)
        terms = {name: term.detach().float().mean() for name, term in loss.terms.items()}
        return terms | {"loss": loss.total.detach(), "grad_norm": grad_norm}

    def _clip(self) -> Tensor:
        """Clip the gradient, and return its norm before that."""
        parameters = list(self.network.parameters())
        if not is_plugin(self.settings.optimizer):  # The built-in ones take only dense gradients.
            for weight in parameters:
                if weight.grad is not None and weight.grad.is_sparse:
                    weight.grad = weight.grad.to_dense()
        self.scaler.unscale_(self.optimizer)
        gradients = tensors_in([weight.grad for weight in parameters])
        norm = torch.nn.utils.get_total_norm([numbers for _, numbers in gradients])
        if self.settings.clip is not None:
            torch.nn.utils.clip_grads_with_norm_(parameters, self.settings.clip, norm)
        return norm

    def _closure(self, batch: Batch) -> Callable[[], Tensor]:
        """Let an optimizer such as L-BFGS compute the loss again, with the same random draws."""
        stream_state = batch.stream.state

        def closure() -> Tensor:
            batch.stream.state = stream_state
            loss = self._gradient(batch)
            self._clip()
            return loss.total

        return closure

    def compiling(self) -> AbstractContextManager[None]:
        """Within this block, the net's step is compiled if the execution says so."""
        return self.compiled_step.in_use() if self.compiled_step else nullcontext()

    def evaluation_weights(self, train_examples: Examples) -> AbstractContextManager[None]:
        """Within this block, the net has the weights to validate and to store."""
        if self.ema:
            return self.ema.in_the_net()
        if not self.schedule_free:
            return nullcontext()
        batch_size, iterations = self.settings.batch_size, self.settings.max_iters
        return eval_weights(self.optimizer, self.network, train_examples, batch_size, iterations)

    def state_dict(self) -> dict[str, Any]:
        """Return all that the next update depends on, apart from the evaluated weights."""
        state: dict[str, Any] = copied_to_cpu(dict(self.optimizer.state_dict()))
        if self.ema or self.schedule_free:
            state["trained"] = copied_to_cpu(self.network.state_dict())
        if self.scaler.is_enabled():
            state["scaler"] = self.scaler.state_dict()
        state["kept"] = self.attributes.state_dict()
        state["modules"] = self.modules.state_dict()
        return state
