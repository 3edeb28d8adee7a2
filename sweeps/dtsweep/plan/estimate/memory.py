"""Warn of a trial that this machine cannot hold, by counting the bytes that autograd saves."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

import psutil
import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.parts import method_of
from dtcore.evaluate.flops import plain_kernels
from dtcore.problems import problem_of
from dtsweep.cells.blueprints import Blueprint
from dtsweep.cells.execution import execution_of
from dtsweep.cells.net_facts import net_facts_of
from dtsweep.plan.estimate.calls import calls_in_update
from dtsweep.plan.estimate.cost import net_settings, on_meta
from dtsweep.spec.document import Mistake
from dtsweep.text.errors import MEMORY_TIPS
from dtsweep.text.words import byte_size

PROCESS_BYTES = 400_000_000
COPIES_OF_THE_WEIGHTS = 10
"""The net, its gradient, the optimizer's state, and a checkpoint of them on its way to the disk."""
SAFE_MARGIN = 32
"""A trial is not counted if its states fit this many times: torch is slow to set up for `meta`."""


def machine_bytes() -> int:
    return int(psutil.virtual_memory().total)


def memory_warning(blueprints: Iterable[Blueprint]) -> Iterator[Mistake]:
    """Warn of the largest trial, if it needs more memory than the machine has."""
    available = machine_bytes()
    at_risk = [b for b in blueprints if not b.source and _may_exceed(b.settings(), available)]
    largest = max(at_risk, key=_trial_bytes, default=None)
    if largest and (needed := _trial_bytes(largest)) > available:
        key = largest.origin("width", "batch_size", "max_iters", "train_data")
        cause = f"makes a trial of about {byte_size(needed)}"
        yield key, f"{cause}, and this machine has {byte_size(available)}. {MEMORY_TIPS}"


def _trial_bytes(blueprint: Blueprint) -> float:
    settings, execution = blueprint.settings(), execution_of(blueprint.resources)
    return execution.workers * training_bytes(settings, execution.largest_part(settings))


def training_bytes(settings: Settings, micro_batch: int | None = None) -> float:
    """Estimate a trial's peak memory, which it reaches in the longest update that it can draw."""
    iterate, step, read = _saved_per_position(
        net_settings(settings), micro_batch or settings.batch_size, settings.recompute
    )
    _, steps, reads = calls_in_update(settings, longest=True)
    saved = steps * iterate + reads * read + step  # The backward pass works on one more step.
    return _fixed_bytes(settings) + saved * problem_of(settings).positions(settings.train_data)


def _fixed_bytes(settings: Settings) -> int:
    return PROCESS_BYTES + 4 * COPIES_OF_THE_WEIGHTS * (net_facts_of(settings).parameters or 0)


def _may_exceed(settings: Settings, available: int) -> bool:
    positions = settings.batch_size * problem_of(settings).positions(settings.train_data)
    depth: int = method_of(settings).trained_depth(settings, settings.train_data)
    return _fixed_bytes(settings) + SAFE_MARGIN * 4 * depth * positions * settings.width > available


@lru_cache(maxsize=1024)
def _saved_per_position(settings: Settings, batch_size: int, recompute: bool) -> list[float]:
    """Count the bytes that autograd saves in one `iterate`, one plain `step` and one `read`."""
    network, example, positions = on_meta(settings)
    network.recomputes = recompute
    storages = {weight.untyped_storage() for weight in network.parameters()}  # Views share these.
    totals = []

    def save(tensor: Tensor) -> Tensor:
        if tensor.shape[-2:] != (positions, positions):  # A CPU's attention does not save these.
            storages.add(tensor.untyped_storage())
        return tensor

    with plain_kernels(), torch.autograd.graph.saved_tensors_hooks(save, lambda tensor: tensor):
        state, context = network.start(example.new_empty(batch_size, *example.shape[1:]))
        tokens = network.tokens(context)
        # The first call also saves what all iterations share, so it only sets the starting total.
        for call in (network.iterate, network.iterate, network.step, None):
            state = call(state, tokens[0], 1) if call else network.read(state)
            totals.append(sum(storage.nbytes() for storage in storages))
    return [(after - before) * len(tokens) / positions for before, after in pairwise(totals)]
