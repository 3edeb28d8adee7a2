"""The training loop. `update.py` takes each step, and the run's method gives its loss.

An epoch's randomness and rate are functions of the seed and the epoch's number. All else that it
depends on is in the checkpoint, so a resumed run equals an uninterrupted one.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from dtcore.build import build_network, check_settings, load_parent_weights, load_weights
from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError, saving
from dtcore.config import Settings
from dtcore.config.parts import all_our_settings
from dtcore.config.settings import COMMON
from dtcore.data import FIXED_SAMPLE, Examples, Splits, epoch_stream, mixed_selections, splits_for
from dtcore.devices.cuda import repeatable
from dtcore.devices.precision import tested_in
from dtcore.devices.seeding import seeded
from dtcore.evaluate import evaluate
from dtcore.networks import Network
from dtcore.optim.build import set_rate
from dtcore.optim.learning_rate import learning_rate, warmed_up
from dtcore.results.records import Epoch
from dtcore.train.batches import MixedBatches
from dtcore.train.replay import replayed
from dtcore.train.update import Update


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
    declared = COMMON | all_our_settings()
    values = {
        n: each.checked(getattr(settings, n))
        for n, each in declared.items()
        if hasattr(settings, n)
    }
    check_settings(settings := settings.changed(**values))
    file = None if path is None else Path(path)
    checkpoint = Checkpoint.load(file) if file and file.exists() else None
    if checkpoint and not checkpoint.is_of(settings):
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
    pause_at: int | None = None,
) -> Iterator[Checkpoint]:
    """Yield the run after each epoch that it still lacks. The caller may say where it will stop."""
    if resume and resume.finished:
        return
    batches = MixedBatches(settings, splits.train, mixed, torch.device(device))
    network = build_network(settings).to(device)
    infinite = {
        name for name, weight in network.state_dict().items() if not weight.isfinite().all()
    }
    if parent and not resume:
        load_parent_weights(network, parent.best)
    history, best = (resume.history, resume.best) if resume else ((), _weights(network))
    if resume:
        load_weights(network, resume.last)
    update = Update(network, settings, *((resume.optimizer, resume.arithmetic) if resume else ()))
    here = tested_in(settings, update.arithmetic)
    top = max((past.val_accuracy or 0 for past in history), default=0.0)
    to_come = ((pause_at or settings.epochs) - len(history)) * len(batches)
    method, fastest = update.method, replayed(update, to_come)

    def one_pass(epoch: int) -> dict[str, float | None]:
        """Update on every batch, and return each column's mean, or None if it is not finite."""
        stream = epoch_stream(settings, epoch)
        rate, columns = learning_rate(settings, epoch), defaultdict(list)
        set_rate(update.optimizer, rate)
        network.train()
        for done, batch in enumerate(batches.epoch(epoch, stream), start=epoch * len(batches)):
            if done < settings.warmup_updates:
                set_rate(update.optimizer, rate * warmed_up(settings, done))
            for name, value in fastest(batch).items():
                columns[name].append(value)
        means = {name: torch.stack(own).mean().item() for name, own in columns.items()}
        return {name: mean if math.isfinite(mean) else None for name, mean in means.items()}

    def accuracy(
        examples: Examples, size: int | None = None, iterations: int | None = None
    ) -> float:
        depth = iterations or method.trained_depth(settings, size or settings.train_data)
        curve = evaluate(update.tested, here, examples, depth, first=depth, precision="trained")
        return curve.accuracy[0]

    for epoch in range(len(history), settings.epochs):
        began = time.perf_counter()
        # The seed is for noise in the state, and for a user's classes, as with dropout.
        with seeded(update.device, settings.seed, epoch), repeatable(update.device):
            method.begin_epoch(history)
            columns = one_pass(epoch) | method.end_epoch()
        with repeatable(update.device), update.ready_for_tests(splits.train):
            last = _weights(update.tested)
            diverged = columns["loss"] is None or _has_overflowed(update.tested, infinite)
            score = (
                None
                if diverged
                else accuracy(splits.validation, settings.val_data, settings.val_iterations)
            )
            complete = not diverged and epoch + 1 == settings.epochs
            fit = accuracy(splits.train[:FIXED_SAMPLE]) if complete else None
        if score is not None and score >= top:
            best, top = last, score

        lr, seconds = learning_rate(settings, epoch), time.perf_counter() - began
        history += (Epoch.of(epoch=epoch, lr=lr, val_accuracy=score, seconds=seconds, **columns),)
        yield Checkpoint(
            settings=settings,
            history=history,
            last=last,
            best=best,
            optimizer={} if diverged else update.saved(),
            arithmetic=update.arithmetic,
            diverged=diverged,
            train_accuracy=fit,
        )
        if diverged:
            return


def _weights(network: Network) -> dict[str, Tensor]:
    return {name: weight.to("cpu", copy=True) for name, weight in network.state_dict().items()}


def _has_overflowed(network: Network, infinite: set[str]) -> bool:
    """`infinite` names what was built with infinities. Any buffer may be a mask, with -inf."""
    buffers = {name for name, _ in network.named_buffers()}
    for name, weight in network.state_dict().items():
        meant = weight.isinf() if name in infinite else name in buffers and weight == -math.inf
        if not (weight.isfinite() | meant).all():
            return True
    return False
