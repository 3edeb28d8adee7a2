"""The training loop, and one update. The run's method, in `methods/`, gives the loss.

An epoch's randomness and rate are functions of the seed and the epoch's number. So the weights, the
optimizer and the history are all the state there is, and a resumed run equals an uninterrupted one.
"""

import copy
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dtcore.checkpoint import Checkpoint, CheckpointError, saving
from dtcore.config import SETTING_FIELDS, Settings
from dtcore.data import FIXED_SAMPLE, Examples, Splits, mixed_selections, splits_for
from dtcore.evaluate import evaluate
from dtcore.kernels.batches import MixedBatches
from dtcore.kernels.convolution import weights_fixed
from dtcore.kernels.devices import actual_precision, seeded, training_in, tuned
from dtcore.kernels.replay import replayed
from dtcore.methods import method_of
from dtcore.methods.base import Batch, Loss
from dtcore.mistakes import mistakes
from dtcore.networks import Network, build_network
from dtcore.optim.optimizers import build_optimizer, set_rate
from dtcore.optim.rate import learning_rate, warmed_up
from dtcore.results import Epoch
from dtcore.values import checked


class Update:
    """Moves a net's weights by one batch. Nothing here waits for a GPU."""

    def __init__(
        self, network: Network, settings: Settings, saved: dict[str, Any] | None = None
    ) -> None:
        """`saved` is the optimizer's state, for a run that is resumed."""
        self.network, self.settings, self.method = network, settings, method_of(settings)
        self.device = next(network.parameters()).device
        self.optimizer = build_optimizer(network, settings, saved)
        half = actual_precision(settings.precision, self.device) == "float16"
        self.scaler = torch.GradScaler(self.device.type, enabled=half)
        if half and saved and saved.get("scaler"):
            self.scaler.load_state_dict(saved["scaler"])

    def saved(self) -> dict[str, Any]:
        scaler = {"scaler": self.scaler.state_dict()} if self.scaler.is_enabled() else {}
        return copy.deepcopy(self.optimizer.state_dict()) | scaler

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        with weights_fixed(self.network):
            with training_in(self.settings.precision, self.device):
                loss = self.method.loss(self.network, batch)
            return self.descend(loss)

    def descend(self, loss: Loss) -> dict[str, Tensor]:
        """Take the optimizer's step, and return the batch's columns of the history."""
        optimizer, scaler = self.optimizer, self.scaler
        optimizer.zero_grad(set_to_none=True)  # A parameter that gets no gradient is not updated.
        torch.autograd.backward(scaler.scale(loss.total))
        scaler.unscale_(optimizer)
        reached = [p for p in self.network.parameters() if p.grad is not None]
        norm = torch.nn.utils.get_total_norm([p.grad for p in reached if p.grad is not None])
        if self.settings.clip is not None:
            torch.nn.utils.clip_grads_with_norm_(reached, self.settings.clip, norm)
        scaler.step(optimizer)
        scaler.update()
        # In float16, a gradient that overflows is routine: the scaler skips its step.
        norm = norm.nan_to_num(0, 0) if scaler.is_enabled() else norm
        return {"loss": loss.total.detach(), "grad_norm": norm, **loss.columns}


def train(
    settings: Settings,
    splits: Splits | None = None,
    *,
    device: str | torch.device = "cpu",
    path: str | Path | None = None,
    parent: Checkpoint | None = None,
) -> Checkpoint:
    """Train a run to its end, on generated data unless `splits` are given.

    With `path`, a checkpoint is kept there as the epochs go by, and resumed if it exists. With
    `parent`, training starts from its best weights, and `init_from` must give it some name.
    """
    settings = replace(settings, **{n: checked(n, getattr(settings, n)) for n in SETTING_FIELDS})
    for mistake in mistakes(settings):
        raise ValueError(" ".join(mistake))
    file = None if path is None else Path(path)
    checkpoint = Checkpoint.load(file) if file and file.exists() else None
    if checkpoint and replace(checkpoint.settings, recompute=settings.recompute) != settings:
        raise CheckpointError(f"{path} holds a run with other settings. Choose another path.")
    if (parent is None) != (settings.init_from is None):
        raise ValueError("To fine-tune, give both `parent` and a name for it in `init_from`.")
    splits, mixed = (
        splits or splits_for(settings),
        [s.examples() for s in mixed_selections(settings)],
    )
    epochs = train_epochs(settings, splits, device, checkpoint, mixed=mixed, parent=parent)
    with saving(lambda each: each.save(file) if file else None) as keep:
        for checkpoint in epochs:
            keep(checkpoint)
    assert checkpoint is not None
    return checkpoint


def train_epochs(
    settings: Settings,
    splits: Splits,
    device: str | torch.device,
    resume: Checkpoint | None = None,
    *,
    mixed: Sequence[Examples] = (),
    parent: Checkpoint | None = None,
) -> Iterator[Checkpoint]:
    """Yield the run after each epoch that it still lacks."""
    if resume and resume.finished:
        return
    batches = MixedBatches(settings, splits.train, mixed, torch.device(device))
    network = build_network(settings).to(device)
    if parent and not resume:
        network.take_over(parent.best)
    history, best = (resume.history, resume.best) if resume else ((), _weights(network))
    if resume:
        network.load_state_dict(resume.last)
    update = Update(network, settings, resume.optimizer if resume else None)
    top = max((past.val_accuracy or 0 for past in history), default=0.0)
    method, fastest = update.method, replayed(update)

    def one_pass(epoch: int) -> dict[str, float | None]:
        """Update on every batch, and return each column's mean, or None if it is not finite."""
        stream = np.random.PCG64(np.random.SeedSequence(settings.seed, spawn_key=(epoch,)))
        rate, rows = learning_rate(settings, epoch), []
        set_rate(update.optimizer, rate)
        network.train()
        for done, batch in enumerate(batches.epoch(epoch, stream), start=epoch * len(batches)):
            if done < settings.warmup_updates:
                set_rate(update.optimizer, rate * warmed_up(settings, done))
            columns = fastest(Batch(*batch, stream))
            rows.append(torch.stack([*columns.values()]))
        means = zip(columns, torch.stack(rows).mean(dim=0).tolist(), strict=True)
        return {name: mean if math.isfinite(mean) else None for name, mean in means}

    def accuracy(examples: Examples, iterations: int | None = None) -> float:
        depth = iterations or settings.max_iters
        return evaluate(network, settings, examples, depth, first=depth).accuracy[0]

    for epoch in range(len(history), settings.epochs):
        began = time.perf_counter()
        method.begin_epoch(history)
        # The seed is for a user's net, as with dropout. Halting shrinks a batch as it goes.
        with seeded(update.device, settings.seed, epoch), tuned(not method.halts):
            columns = one_pass(epoch) | method.end_epoch()
        last = _weights(network)

        diverged = columns["loss"] is None or not all(w.isfinite().all() for w in last.values())
        score = None if diverged else accuracy(splits.validation, settings.val_iterations)
        if score is not None and score >= top:
            best, top = last, score
        complete = not diverged and epoch + 1 == settings.epochs
        fit = accuracy(splits.train[:FIXED_SAMPLE]) if complete else None

        lr, seconds = learning_rate(settings, epoch), time.perf_counter() - began
        history += (Epoch(epoch=epoch, lr=lr, val_accuracy=score, seconds=seconds, **columns),)
        yield Checkpoint(
            settings=settings,
            history=history,
            last=last,
            best=best,
            optimizer={} if diverged else update.saved(),
            diverged=diverged,
            train_accuracy=fit,
        )
        if diverged:
            return


def _weights(network: Network) -> dict[str, Tensor]:
    return {name: weight.to("cpu", copy=True) for name, weight in network.state_dict().items()}
