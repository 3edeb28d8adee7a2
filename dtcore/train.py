"""The training loop.

An epoch's randomness and rate are functions of the seed and the epoch's number. So the weights and
the optimizer are all the state there is, and a resumed run equals an uninterrupted one.
"""

import copy
import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dtcore.checkpoint import Checkpoint, CheckpointError
from dtcore.config import Settings
from dtcore.data import Examples, Splits, shuffled, splits_for
from dtcore.evaluate import evaluate
from dtcore.hardware import computing_in, tensors
from dtcore.history import Epoch
from dtcore.loss import Unroll, training_loss
from dtcore.networks import Network, build_network
from dtcore.optim import build_optimizer, learning_rate, set_rate

TRAIN_ACCURACY_EXAMPLES = 1000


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
    file = None if path is None else Path(path)
    checkpoint = Checkpoint.load(file) if file and file.exists() else None
    if checkpoint and checkpoint.settings != settings:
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
    if settings.batch_size > len(splits.train):
        raise ValueError(f"batch_size is more than the {len(splits.train)} training examples.")
    network = (resume.network("last") if resume else build_network(settings)).to(device)
    optimizer = build_optimizer(network, settings)
    history, best = (resume.history, resume.best) if resume else ((), _weights(network))
    if resume:
        optimizer.load_state_dict(copy.deepcopy(resume.optimizer))

    def accuracy(examples: Examples) -> float:
        depth = settings.max_iters
        return evaluate(network, settings, examples, depth, first=depth).accuracy[0]

    for epoch in range(len(history), settings.epochs):
        began, rate = time.perf_counter(), learning_rate(settings, epoch)
        set_rate(optimizer, rate)
        loss, grad_norm = _one_pass(network, optimizer, settings, splits.train, epoch)
        last = _weights(network)

        diverged = loss is None or not all(weight.isfinite().all() for weight in last.values())
        score = None if diverged else accuracy(splits.validation)
        if score is not None and all(score >= (past.val_accuracy or 0) for past in history):
            best = last
        complete = not diverged and epoch + 1 == settings.epochs
        fit = accuracy(splits.train[:TRAIN_ACCURACY_EXAMPLES]) if complete else None

        seconds = time.perf_counter() - began
        history += (
            Epoch(
                epoch=epoch,
                loss=loss,
                grad_norm=grad_norm,
                lr=rate,
                val_accuracy=score,
                seconds=seconds,
            ),
        )
        yield Checkpoint(
            settings=settings,
            history=history,
            last=last,
            best=best,
            optimizer={} if diverged or complete else copy.deepcopy(optimizer.state_dict()),
            diverged=diverged,
            train_accuracy=fit,
        )
        if diverged:
            return


def update(
    network: Network,
    optimizer: torch.optim.Optimizer,
    settings: Settings,
    batch: Examples,
    unroll: Unroll,
) -> Tensor:
    """Take one step. Returns the loss and the gradient's norm, still on the device."""
    device = next(network.parameters()).device
    with computing_in(settings.precision, device):
        loss = training_loss(network, settings, *tensors(batch, device), unroll)
    optimizer.zero_grad(set_to_none=True)  # A parameter that gets no gradient is not updated.
    torch.autograd.backward(loss)
    reached = [p for p in network.parameters() if p.grad is not None]
    norm = torch.nn.utils.get_total_norm([p.grad for p in reached if p.grad is not None])
    if settings.clip is not None:
        torch.nn.utils.clip_grads_with_norm_(reached, settings.clip, norm)
    optimizer.step()
    return torch.stack([loss.detach(), norm])


def _one_pass(
    network: Network,
    optimizer: torch.optim.Optimizer,
    settings: Settings,
    examples: Examples,
    epoch: int,
) -> tuple[float | None, float | None]:
    """The mean loss and gradient norm, each None unless it is finite."""
    stream = np.random.PCG64(np.random.SeedSequence(settings.seed, spawn_key=(epoch,)))
    examples, size = examples[shuffled(len(examples), stream)], settings.batch_size
    network.train()
    measured = []
    for offset in range(0, len(examples) - size + 1, size):
        unroll = Unroll.draw(settings.max_iters, stream)
        batch = examples[offset : offset + size]
        measured.append(update(network, optimizer, settings, batch, unroll))
    loss, norm = torch.stack(measured).mean(dim=0).tolist()
    return loss if math.isfinite(loss) else None, norm if math.isfinite(norm) else None


def _weights(network: Network) -> dict[str, Tensor]:
    return {name: weight.to("cpu", copy=True) for name, weight in network.state_dict().items()}
