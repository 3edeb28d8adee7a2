"""Whether a run's batches can be split, into micro-batches or among workers, with no harm."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils._python_dispatch import TorchDispatchMode

from dtcore.build import build_for_shapes, build_network
from dtcore.config import Settings
from dtcore.data import Examples
from dtcore.devices import fast_paths
from dtcore.devices.seeding import seeded_with
from dtcore.devices.transfer import tensors
from dtcore.methods import Batch
from dtcore.networks.modes import start_training
from dtcore.plugins.classes import is_plugin
from dtcore.train.execution import Execution
from dtcore.train.update import Update

TRIED_ROWS = [0, 0, 0, 1, 1]
"""Two parts of different lengths and contents, so that no mean over a batch is the same in both."""
TOLERANCE = 1e-2
"""Rounding alone leaves far less, and examples that affect each other leave far more."""
WAY_OUT = "To make each part a batch of its own, set `ghost_batch_size`, which changes the result."


def why_not_split(settings: Settings, execution: Execution, examples: Examples | None) -> str:
    """Return why the run cannot be executed in this way, or "" if it can.

    A user's net or method is tried on the first two of the examples, if there are any.
    """
    if ghost := settings.ghost_batch_size:
        if not all(execution.parts(settings, rank) for rank in range(execution.workers)):
            return f"A batch has fewer ghost batches of {ghost} than there are workers."
        if execution.largest_part(settings) > (execution.micro_batch or ghost):
            return f"A ghost batch of {ghost} cannot be split any further."
        return ""
    if settings.batch_size < execution.workers:
        return f"A batch of {settings.batch_size} has too few examples for each worker to get one."
    if not execution.splits(settings):
        return ""
    start_training(network := build_for_shapes(settings))
    if any(isinstance(module, _BatchNorm) and module.training for module in network.modules()):
        return (
            f"The net has batch norm, under which a batch's examples affect each other. {WAY_OUT}"
        )
    is_users = is_plugin(settings.model) or is_plugin(settings.method or "")
    if is_users and examples is not None and not _same_in_parts(settings, examples):
        cause = "Your code learns other weights when a batch is split, so its examples affect each"
        return f"{cause} other, or it keeps some of them for the next update. {WAY_OUT}"
    return ""


def _same_in_parts(settings: Settings, examples: Examples) -> bool:
    short = replace(
        settings,
        batch_size=len(TRIED_ROWS),
        max_iters=min(settings.max_iters, 2) if settings.halting == "none" else settings.max_iters,
        optimizer="sgd",
        precision="float32",
        ema=None,
        lr=0.1,
        clip=1.0,
        weight_decay=0.0,
    )
    batch = tensors(examples[np.array(TRIED_ROWS) % len(examples)], torch.device("cpu"))
    whole, split = (list(_results(short, batch, micro_batch)) for micro_batch in (None, 3))
    return len(whole) == len(split) and all(
        one.shape == other.shape and not (one - other).norm() > TOLERANCE * one.norm()
        for one, other in zip(whole, split, strict=True)
    )


def _results(
    settings: Settings, batch: tuple[Tensor, Tensor], micro_batch: int | None
) -> Iterator[Tensor]:
    """Yield the gradients of three updates, with the buffers and the frozen weights' changes."""
    network = build_network(settings)
    update = Update(network, settings, execution=Execution(micro_batch=micro_batch))
    frozen = [(w, w.clone()) for w in network.parameters() if not w.requires_grad]
    stream = np.random.PCG64(0)
    update.method.begin_epoch(())
    for _ in range(3):
        with (
            warnings.catch_warnings(action="ignore"),
            fast_paths.without(*fast_paths.ALL),
            seeded_with(0),
            _WithoutChance(),  # type: ignore[no-untyped-call]
        ):
            update(Batch(batch[0].clone(), batch[1], stream, settings.train_data))
        gradients = [w.grad.to_dense() for w in network.parameters() if w.grad is not None]
        yield torch.cat([torch.zeros(1), *(gradient.flatten() for gradient in gradients)])
        yield from (buffer.to_dense() * 1.0 for buffer in network.buffers())
        yield from (1.0 * weight - 1.0 * at_first for weight, at_first in frozen)


class _WithoutChance(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Replaces torch's random numbers by constants, since each part of a batch draws its own."""

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = operation(*args, **kwargs or {})
        name = operation.overloadpacket.__name__.removesuffix("_like").rstrip("_")
        if name == "bernoulli":
            result.fill_(1)
        elif name in ("rand", "randn", "uniform", "normal", "exponential"):
            result.fill_(0.5)
        elif name == "randint":  # The arguments end with the upper limit, or that and the shape.
            result.fill_([value for value in args if isinstance(value, int)][-1] - 1)
        return result
