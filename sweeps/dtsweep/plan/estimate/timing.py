"""`plan --measure`: timing a few real updates, here, for each size of net in a plan."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from dtcore.build import build_network
from dtcore.config.settings import GENERATED
from dtcore.data import Examples, epoch_size, training_selections
from dtcore.devices.cuda import repeatable, why_gpu_is_unusable
from dtcore.devices.transfer import tensors
from dtcore.methods import Batch
from dtcore.methods.halting import HaltingUnit
from dtcore.methods.progressive import Progressive, Unroll
from dtcore.problems import GeneratedProblem
from dtcore.train.replay import replayed
from dtcore.train.update import Update
from dtsweep.plan.estimate.cost import Timing, update_cost
from dtsweep.plan.estimate.forecast import Work, shape
from dtsweep.plan.estimate.steps import expected_steps
from dtsweep.store.catalog import Catalog

SECONDS_EACH = 1.0
MAX_SHAPES = 12


def time_updates(work: Sequence[Work], catalog: Catalog) -> list[Timing]:
    """Time each shape of net. Where there are many, some from each problem stand for the rest."""
    distinct = {(*shape(each.settings), each.resources): each for each in work}.values()
    by_size = sorted(distinct, key=lambda each: shape(each.settings))
    firsts = {each.settings.problem: each for each in by_size}.values()
    chosen = dict.fromkeys([*by_size[:: -(-len(by_size) // MAX_SHAPES)], *firsts])
    return [_time(each, catalog) for each in chosen]


def make_typical(update: Update) -> None:
    """Make every update of an untrained net cost about the mean, so that a few can be timed."""
    settings = update.settings
    for module in update.method.modules():
        if isinstance(module, Progressive):
            module.fixed_unroll = Unroll.typical(settings.max_iters)
        elif isinstance(module, HaltingUnit):  # Untrained, it would halt at once.
            module.requires_grad_(False).weight.zero_()
            module.bias.fill_(1 / (expected_steps(settings, settings.max_iters) + 0.001)).logit_()


def _time(work: Work, catalog: Catalog) -> Timing:
    settings, threads = work.settings, work.resources.threads
    device = "cuda" if work.resources.gpu != 0 and not why_gpu_is_unusable() else "cpu"
    torch.set_num_threads(threads)
    update = Update(build_network(settings).to(device), settings)
    make_typical(update)
    updates = settings.epochs * epoch_size(settings) // settings.batch_size
    fastest, examples = replayed(update, updates), _batch(work, catalog)

    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < SECONDS_EACH:  # The first two may be set-up.
        began = time.perf_counter()
        with repeatable(update.device):
            fastest(Batch(*tensors(examples, update.device), np.random.PCG64(0)))["loss"].item()
        times.append(time.perf_counter() - began)
    each = statistics.median(times[1:]) / update_cost(settings)
    return Timing(settings, threads, device, each, was_asked_for=True)


def _batch(work: Work, catalog: Catalog) -> Examples:
    chosen = replace(training_selections(work.settings)[0], count=work.settings.batch_size)
    if isinstance(chosen.maker, GeneratedProblem):
        return replace(chosen, source=GENERATED).examples()
    return catalog.examples(chosen)
