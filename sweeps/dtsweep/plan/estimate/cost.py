"""The FLOPs of a run's training and tests: those of one call of the net, times the calls."""

import math
from dataclasses import replace
from functools import lru_cache
from statistics import fmean

import torch

from dtcore.build import build_network
from dtcore.config import Settings
from dtcore.config.parts import method_of
from dtcore.data import Examples, epoch_size, training_selections
from dtcore.devices.transfer import tensors
from dtcore.evaluate import flops
from dtcore.networks import Network
from dtcore.plugins.classes import is_plugin
from dtcore.problems import problem_of, settings_for
from dtsweep.plan.estimate.calls import calls_in_update, expected_steps
from dtsweep.store.measurements import Measurement, Probe
from dtsweep.user_code.net_shapes import without_training_settings

WITH_GRADIENT = 4
"""How many forward passes take as long as one that is also run backward. Small nets need over 3."""


def update_flops(settings: Settings) -> float:
    step, read = flops_per_position(settings)
    steps_without_gradient, steps, reads = calls_in_update(settings)
    per_position = steps_without_gradient * step + WITH_GRADIENT * (steps * step + reads * read)
    return settings.batch_size * problem_of(settings).positions(settings.train_data) * per_position


@lru_cache(maxsize=4096)
def epoch_flops(settings: Settings) -> float:
    """Count an epoch's updates and its validation."""
    update = fmean(update_flops(replace(settings, train_data=n)) for n in settings.train_sizes)
    validation = training_selections(settings)[1]
    positions = validation.count * problem_of(settings).positions(validation.difficulty.largest)
    depth = method_of(settings).trained_depth(settings, settings.val_data or settings.train_data)
    steps = expected_steps(settings, settings.val_iterations or depth)
    step, read = flops_per_position(settings)
    return epoch_size(settings) // settings.batch_size * update + positions * (steps * step + read)


@lru_cache(maxsize=4096)
def measurement_flops(settings: Settings, measurement: Measurement) -> float:
    positions = problem_of(settings).positions(measurement.selection.difficulty.largest)
    if not isinstance(measurement, Probe):
        iterations = expected_steps(settings, measurement.iterations) * measurement.runs
    elif measurement.options.kind == "bit_flip":  # How long a recovery takes is a guess.
        iterations = (measurement.options.after or 0) + positions * settings.max_iters // 2
    else:
        iterations = measurement.iterations * (2 if measurement.options.kind == "alignment" else 1)
    return measurement.selection.count * positions * iterations * sum(flops_per_position(settings))


def flops_per_position(settings: Settings) -> tuple[float, float]:
    """Return the FLOPs of one `step` and of one `read`, for each position of a training example."""
    return _count_per_position(net_settings(settings))


def net_settings(settings: Settings) -> Settings:
    """Return the settings of the net to count, which many runs share.

    A user's net may need real values, so the papers' net of the same width stands in for it.
    """
    if is_plugin(settings.model):
        problem = "mazes" if problem_of(settings).dimensions == 2 else "prefix_sums"
        return settings_for(problem, width=settings.width)
    loss = {"method": None, "halting": "none", "max_iters": 1, "alpha": 0.0, "label_smoothing": 0.0}
    schedule = {"scheduler": "constant", "lr_milestones": (), "warmup_epochs": 0, "epochs": 1}
    return without_training_settings(settings).changed(
        batch_size=2, optimizer="adam", **loss, **schedule
    )  # Batch norm refuses a batch of one.


def on_meta(settings: Settings) -> tuple[Network, torch.Tensor, int]:
    """Return the net and one training input, both on the `meta` device, and its positions."""
    problem = problem_of(settings)
    inputs = tensors(Examples.whole(problem, problem.two_rows(settings.train_data)), flops.CPU)[0]
    with flops.META:
        network = build_network(settings)
    return network, inputs[:1].to(flops.META), math.prod(problem.positions_in(inputs))


@lru_cache(maxsize=1024)
def _count_per_position(settings: Settings) -> tuple[float, float]:
    network, example, positions = on_meta(settings)
    with flops.plain_kernels():
        _, step, read = flops.of_a_batch(network.eval().requires_grad_(False), example)
    return step / positions, read / positions
