"""`plan --measure`: timing a few real updates, here, for each size of net in a plan."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace

import torch

from dtcore.config import GENERATED
from dtcore.data import Examples, training_selections
from dtcore.hardware import tensors
from dtcore.loss import Unroll
from dtcore.networks import build_network
from dtcore.problems import GeneratedProblem, problem_of
from dtcore.updates import build_updater
from dtsweep.cost import Pace, expected_depth, unroll_cost
from dtsweep.datasets.catalog import Catalog
from dtsweep.estimate import Work, shape

SECONDS_EACH = 1.0
MAX_SHAPES = 12


def measure_paces(work: Sequence[Work], catalog: Catalog) -> list[Pace]:
    """Of many shapes, some from each problem stand for the rest."""
    distinct = {(*shape(each.settings), each.resources): each for each in work}.values()
    by_size = sorted(distinct, key=lambda each: shape(each.settings))
    firsts = {each.settings.problem: each for each in by_size}.values()
    chosen = dict.fromkeys([*by_size[:: -(-len(by_size) // MAX_SHAPES)], *firsts])
    return [_measure(each, catalog) for each in chosen]


def _measure(work: Work, catalog: Catalog) -> Pace:
    settings, threads = work.settings, work.resources.threads
    device = "cuda" if work.resources.gpu != 0 and torch.cuda.is_available() else "cpu"
    torch.set_num_threads(threads)
    network = build_network(settings).to(device)
    if settings.act:  # An untrained net halts at once. This one takes the steps that are expected.
        unit = network.halting_unit.requires_grad_(False)
        unit.weight.zero_()
        unit.bias.fill_(1 / (expected_depth(settings) + 0.001)).logit_()
    update = build_updater(network, settings)
    batch, depth = _batch(work, catalog), settings.max_iters
    unroll = Unroll((depth - 1) // 2, (depth + 3) // 4)  # The mean one.

    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < SECONDS_EACH:  # The first two may be set-up.
        began = time.perf_counter()
        update(*tensors(batch, torch.device(device)), unroll).tolist()
        times.append(time.perf_counter() - began)
    return Pace(
        settings, threads, device, statistics.median(times[1:]) / unroll_cost(settings, *unroll)
    )


def _batch(work: Work, catalog: Catalog) -> Examples:
    chosen = replace(training_selections(work.settings)[0], count=work.settings.batch_size)
    if isinstance(problem_of(chosen), GeneratedProblem):
        return replace(chosen, source=GENERATED).examples()
    return catalog.examples(chosen)
