"""`plan --measure`: time a few real updates on this machine, for each size of net in a plan."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from dtcore.build import build_network
from dtcore.config.settings import GENERATED
from dtcore.data import Examples, epoch_size, training_selections
from dtcore.devices.algorithms import gpu_algorithms
from dtcore.devices.cuda import why_gpu_is_unusable
from dtcore.devices.transfer import tensors
from dtcore.methods import Batch
from dtcore.problems import GeneratedProblem
from dtcore.train.execution import Execution
from dtcore.train.update import Update
from dtsweep.cells.execution import execution_of
from dtsweep.plan.estimate.calls import make_typical
from dtsweep.plan.estimate.cost import update_flops
from dtsweep.plan.estimate.forecast import Timing, speed_group
from dtsweep.plan.estimate.work import Work
from dtsweep.store.catalog import Catalog

SECONDS_PER_GROUP = 1.0
MAX_GROUPS = 12


def time_updates(work: Sequence[Work], catalog: Catalog) -> list[Timing]:
    """Time each speed group. If there are many, time a spread of them and one of each problem."""
    groups = {speed_group(item): item for item in work}.values()
    by_size = sorted(groups, key=lambda item: speed_group(item)[:-1])
    spread = by_size[:: math.ceil(len(by_size) / MAX_GROUPS)]
    largest = {item.settings.problem: item for item in by_size}.values()
    return [_time(item, catalog) for item in dict.fromkeys([*spread, *largest])]


def _time(work: Work, catalog: Catalog) -> Timing:
    settings, threads = work.settings, work.resources.threads
    device = "cuda" if work.resources.gpu != 0 and not why_gpu_is_unusable() else "cpu"
    processes = work.resources.processes  # One is timed on every part, and they share the time.
    torch.set_num_threads(threads // processes)
    execution = Execution(micro_batch=execution_of(work.resources).largest_part(settings))
    update = Update(build_network(settings).to(device), settings, execution=execution)
    examples = _batch(work, catalog)
    make_typical(update.method, Batch(*tensors(examples, update.device), np.random.PCG64(0)))
    fastest = update.fastest(settings.epochs * epoch_size(settings) // settings.batch_size)

    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < SECONDS_PER_GROUP:  # The first two may be set-up.
        began = time.perf_counter()
        with gpu_algorithms(update.device, strict=not settings.code):
            fastest(Batch(*tensors(examples, update.device), np.random.PCG64(0)))["loss"].item()
        times.append(time.perf_counter() - began)
    speed = statistics.median(times[1:]) / update_flops(settings) / processes
    return Timing(settings, threads, device, speed, is_from_this_plan=True)


def _batch(work: Work, catalog: Catalog) -> Examples:
    selection = replace(training_selections(work.settings)[0], count=work.settings.batch_size)
    if isinstance(selection.problem_object, GeneratedProblem):
        return replace(selection, source=GENERATED).examples()
    return catalog.examples(selection)
