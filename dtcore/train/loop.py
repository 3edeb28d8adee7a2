"""The training loop. `update.py` takes each step, and the run's method computes its loss.

An epoch's randomness and learning rate are functions of the seed and the epoch's number. All else
that it depends on is in the checkpoint, so a resumed run equals an uninterrupted one.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from dtcore.build import build_network, checked_settings, load_parent_weights
from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError, saving_on_schedule
from dtcore.config import Settings
from dtcore.data import (
    FIXED_SAMPLE_SIZE,
    Examples,
    Splits,
    epoch_stream,
    mixed_selections,
    splits_for,
)
from dtcore.devices.algorithms import gpu_algorithms, must_repeat
from dtcore.devices.precision import with_test_precision
from dtcore.devices.seeding import seeded
from dtcore.evaluate import evaluate
from dtcore.networks import Network
from dtcore.networks.state_dicts import copied_to_cpu, load_weights, tensors_in
from dtcore.optim.learning_rate import learning_rate, warmup_factor
from dtcore.results.records import Epoch
from dtcore.train.batches import MixedBatches
from dtcore.train.execution import AS_USUAL, Execution
from dtcore.train.fallbacks import naming_execution_errors, with_fallbacks
from dtcore.train.update import Update
from dtcore.train.workers import ALONE, Workers


def train_epochs(
    settings: Settings,
    splits: Splits,
    device: str | torch.device,
    resume: Checkpoint | None = None,
    *,
    mixed: Sequence[Examples] = (),
    parent: Checkpoint | None = None,
    pause_at: int | None = None,
    execution: Execution = AS_USUAL,
    workers: Workers = ALONE,
) -> Iterator[Checkpoint]:
    """Train the epochs that the run still lacks, and yield a checkpoint after each.

    `mixed` has the examples of the sizes in `train_mix`, and `parent` is the run to fine-tune.
    `pause_at` is a hint of the epoch at which the caller will stop, by which speed-ups are chosen.
    """
    if resume and resume.finished:
        return

    # Set up the data, the net and the optimizer: new, or as the last epoch left them.
    batches = MixedBatches(settings, splits.train, mixed, torch.device(device))
    network = build_network(settings).to(device)
    built_infinite = {
        name for name, w in tensors_in(network.state_dict()) if not w.isfinite().all()
    }
    if resume:
        load_weights(network, resume.last)
        history, best_weights = resume.history, resume.best
        update = Update(network, settings, resume.optimizer, resume.arithmetic, execution, workers)
    else:
        if parent:
            load_parent_weights(network, parent.best)
        history, best_weights = (), copied_to_cpu(network.state_dict())
        update = Update(network, settings, execution=execution, workers=workers)
    best_accuracy = max((past.val_accuracy or 0 for past in history), default=0.0)
    updates_left = ((pause_at or settings.epochs) - len(history)) * len(batches)
    train_on = update.fastest(updates_left)

    for epoch in range(len(history), settings.epochs):
        began = time.perf_counter()
        lr = learning_rate(settings, epoch)

        # Train on every batch. The global seed is for noise in the state, dropout and the like.
        with (
            naming_execution_errors(),
            seeded(update.device, settings.seed, epoch),
            must_repeat(execution.repeatable),
            gpu_algorithms(update.device, strict=True),
            update.compiling(),
        ):
            update.method.begin_epoch(history)
            update.rates.set(lr)
            batch_metrics = defaultdict(list)
            epoch_batches = batches.epoch(epoch, epoch_stream(settings, epoch))
            for step, batch in enumerate(epoch_batches, start=epoch * len(batches)):
                if step < settings.warmup_updates:
                    update.rates.set(lr * warmup_factor(settings, step))
                for name, value in train_on(batch).items():
                    batch_metrics[name].append(value)
            metrics = {name: _finite_mean(values) for name, values in batch_metrics.items()}
            metrics |= update.method.end_epoch()

        # Validate. After the last epoch, also measure the accuracy on the training set.
        val_accuracy = train_accuracy = None
        with (
            must_repeat(execution.repeatable),
            gpu_algorithms(update.device),
            update.evaluation_weights(splits.train),
        ):
            diverged = metrics["loss"] is None or _has_overflowed(network, built_infinite)
            if not diverged:
                val_accuracy = _accuracy(
                    update, splits.validation, settings.val_data, settings.val_iterations
                )
                if epoch == settings.epochs - 1:
                    train_accuracy = _accuracy(update, splits.train[:FIXED_SAMPLE_SIZE])
            weights = copied_to_cpu(network.state_dict())
        if val_accuracy is not None and val_accuracy >= best_accuracy:
            best_weights, best_accuracy = weights, val_accuracy

        # Hand the caller all that is needed to resume from here.
        seconds = time.perf_counter() - began
        row = Epoch.of(epoch=epoch, lr=lr, val_accuracy=val_accuracy, seconds=seconds, **metrics)
        history = (*history, row)
        yield Checkpoint(
            settings=settings,
            history=history,
            last=weights,
            best=best_weights,
            optimizer={} if diverged else update.state_dict(),
            arithmetic=update.arithmetic,
            diverged=diverged,
            train_accuracy=train_accuracy,
        )
        if diverged:
            return


def train(
    settings: Settings,
    splits: Splits | None = None,
    *,
    device: str | torch.device = "cpu",
    path: str | Path | None = None,
    parent: Checkpoint | None = None,
) -> Checkpoint:
    """Train a run to its end, on generated data unless `splits` are given.

    With `path`, a checkpoint is saved there as the epochs go by, and resumed if it exists. With
    `parent`, training starts from its best weights, and `init_from` must give it some name.
    """
    settings = checked_settings(settings)
    file = None if path is None else Path(path)
    checkpoint = Checkpoint.load(file) if file and file.exists() else None
    if checkpoint and not checkpoint.matches_settings(settings):
        raise CheckpointError(f"{path} holds a run with other settings. Choose another path.")
    if (parent is None) != (settings.init_from is None):
        raise ValueError("To fine-tune, give both `parent` and a name for it in `init_from`.")

    splits = splits or splits_for(settings)
    mixed = [selection.examples() for selection in mixed_selections(settings)]

    def start(resume: Checkpoint | None, execution: Execution) -> Iterator[Checkpoint]:
        options: dict[str, Any] = {"mixed": mixed, "parent": parent, "execution": execution}
        return train_epochs(settings, splits, device, resume, **options)

    epochs = with_fallbacks(
        start, settings, splits.train, torch.device(device), AS_USUAL, checkpoint
    )
    with saving_on_schedule(lambda latest: latest.save(file) if file else None) as save_when_due:
        for checkpoint, _ in epochs:
            save_when_due(checkpoint)
    assert checkpoint is not None
    return checkpoint


def _accuracy(
    update: Update, examples: Examples, size: int | None = None, iterations: int | None = None
) -> float:
    """Measure the accuracy after `iterations`, by default as many as training gives this size."""
    settings = update.settings
    depth = iterations or update.method.trained_depth(settings, size or settings.train_data)
    network = update.network
    test_settings = with_test_precision(settings, update.arithmetic)

    def accuracy_on(some: Examples) -> float:
        curve = evaluate(network, test_settings, some, depth, first=depth, precision="trained")
        return curve.accuracy[0]

    # Workers share the examples, unless an example's score depends on those before it.
    problem, workers = examples.problem, update.workers
    is_random = update.method.draws_in_tests or problem.encodes_randomly or settings.code
    if not 1 < workers.count <= len(examples) or is_random or problem.scores_each_token:
        return accuracy_on(examples)
    own = examples[workers.rank :: workers.count]
    solved = torch.tensor(round(accuracy_on(own) * len(own)))
    return int(workers.add_up({"": solved}, solved.device)[""]) / len(examples)


def _finite_mean(values: list[Tensor]) -> float | None:
    mean = torch.stack(values).mean().item()
    return mean if math.isfinite(mean) else None


def _has_overflowed(network: Network, built_infinite: set[str]) -> bool:
    """Look for NaNs and infinities, apart from infinities that are there by design."""
    buffers = {name for name, _ in network.named_buffers()}
    for name, weight in tensors_in(network.state_dict()):
        is_sound = weight.isfinite()
        if name in built_infinite:
            is_sound |= weight.isinf()
        elif name in buffers:  # A buffer may become a mask as the net trains.
            is_sound |= weight == -math.inf
        if not is_sound.all():
            return True
    return False
