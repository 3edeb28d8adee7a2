"""The training loop.

An epoch's randomness and rate are functions of the seed and the epoch's number. So the weights, the
optimizer and the history are all the state there is, and a resumed run equals an uninterrupted one.
"""

import copy
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dtcore.batches import Batches
from dtcore.checkpoint import Checkpoint, CheckpointError
from dtcore.config import Settings
from dtcore.conflicts import conflicts
from dtcore.data import FIXED_SAMPLE, Examples, Splits, splits_for
from dtcore.evaluate import evaluate
from dtcore.hardware import seeded
from dtcore.history import Epoch
from dtcore.loss import Unroll
from dtcore.networks import Network, build_network
from dtcore.optim import learning_rate, set_rate, warmed_up
from dtcore.penalty import Penalty
from dtcore.updates import Updater, build_updater


def train(
    settings: Settings,
    splits: Splits | None = None,
    *,
    device: str | torch.device = "cpu",
    path: str | Path | None = None,
) -> Checkpoint:
    """Train a run to its end, on generated data unless `splits` are given.

    With `path`, a checkpoint is kept there after every epoch, and resumed if it exists.
    """
    for conflict in conflicts(settings):
        raise ValueError(" ".join(conflict))
    file = None if path is None else Path(path)
    checkpoint = Checkpoint.load(file) if file and file.exists() else None
    if checkpoint and replace(checkpoint.settings, recompute=settings.recompute) != settings:
        raise CheckpointError(f"{path} holds a run with other settings. Choose another path.")
    epochs = train_epochs(settings, splits or splits_for(settings), device, checkpoint)
    for checkpoint in epochs:
        if file:
            checkpoint.save(file)
    assert checkpoint is not None
    return checkpoint


def train_epochs(
    settings: Settings, splits: Splits, device: str | torch.device, resume: Checkpoint | None = None
) -> Iterator[Checkpoint]:
    """Yield the run after each epoch that it still lacks."""
    if resume and resume.finished:
        return
    batches = Batches(settings, splits.train, torch.device(device))
    network = build_network(settings).to(device)
    history, best = (resume.history, resume.best) if resume else ((), _weights(network))
    if resume:
        network.load_state_dict(resume.last)
    update = build_updater(network, settings, resume.optimizer if resume else None)

    def accuracy(examples: Examples) -> float:
        depth = settings.max_iters
        return evaluate(network, settings, examples, depth, first=depth).accuracy[0]

    for epoch in range(len(history), settings.epochs):
        began, penalty = time.perf_counter(), Penalty(settings, history)
        with seeded(update.device, settings.seed, epoch):  # For a user's net, as with dropout.
            loss, grad_norm, steps = _one_pass(update, batches, epoch, penalty)
        last = _weights(network)

        diverged = loss is None or not all(weight.isfinite().all() for weight in last.values())
        score = None if diverged else accuracy(splits.validation)
        if score is not None and all(score >= (past.val_accuracy or 0) for past in history):
            best = last
        complete = not diverged and epoch + 1 == settings.epochs
        fit = accuracy(splits.train[:FIXED_SAMPLE]) if complete else None

        seconds = time.perf_counter() - began
        history += (
            Epoch(
                epoch=epoch,
                loss=loss,
                grad_norm=grad_norm,
                lr=learning_rate(settings, epoch),
                val_accuracy=score,
                seconds=seconds,
                steps=steps if settings.act else None,
                tau=penalty.tau if settings.act else None,
            ),
        )
        yield Checkpoint(
            settings=settings,
            history=history,
            last=last,
            best=best,
            optimizer={} if diverged or complete else copy.deepcopy(update.optimizer.state_dict()),
            diverged=diverged,
            train_accuracy=fit,
        )
        if diverged:
            return


def _one_pass(
    update: Updater, batches: Batches, epoch: int, penalty: Penalty
) -> list[float | None]:
    """The means of what `update` returns, each None unless it is finite."""
    settings, measured = update.settings, []
    stream = np.random.PCG64(np.random.SeedSequence(settings.seed, spawn_key=(epoch,)))
    rate = learning_rate(settings, epoch)
    set_rate(update.optimizer, rate)
    update.network.train()
    for done, batch in enumerate(batches.epoch(stream), start=epoch * len(batches)):
        if done < settings.warmup_updates:
            set_rate(update.optimizer, rate * warmed_up(settings, done))
        measured.append(update(*batch, Unroll.draw(settings.max_iters, stream), penalty, stream))
    means = torch.stack(measured).mean(dim=0).tolist()
    return [mean if math.isfinite(mean) else None for mean in means]


def _weights(network: Network) -> dict[str, Tensor]:
    return {name: weight.to("cpu", copy=True) for name, weight in network.state_dict().items()}
