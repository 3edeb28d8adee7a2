"""A rough estimate of a trial's memory, to warn of one that this machine cannot hold."""

from collections.abc import Iterable, Iterator

import psutil

from dtcore.config import Settings
from dtcore.problems import problem_of
from dtsweep.cells.blueprints import Blueprint
from dtsweep.cells.net_facts import facts_of
from dtsweep.plan.estimate.steps import typical_unroll
from dtsweep.spec.document import Mistake
from dtsweep.text.errors import LESS_MEMORY
from dtsweep.text.words import size

PROCESS_BYTES = 400_000_000
COPIES_OF_THE_WEIGHTS = 10
"""The net, its gradient, the optimizer's state, and a checkpoint of them on its way to the disk."""
STATES_IN_AN_ITERATION = 6


def training_bytes(settings: Settings) -> int:
    """With the longest unroll that an update can draw."""
    problem, net = problem_of(settings), facts_of(settings)
    patch = 1 if net.reads_tokens else int(settings.patch_size**problem.dimensions)
    state = settings.batch_size * settings.width * problem.positions(settings.train_data) // patch
    steps = typical_unroll(settings).k * (2 if 0 < settings.alpha < 1 else 1)
    kept = (
        steps + 2 * STATES_IN_AN_ITERATION if settings.recompute else steps * STATES_IN_AN_ITERATION
    )
    return PROCESS_BYTES + 4 * (COPIES_OF_THE_WEIGHTS * (net.parameters or 0) + kept * state)


def machine_bytes() -> int:
    return int(psutil.virtual_memory().total)


def memory_warning(blueprints: Iterable[Blueprint]) -> Iterator[Mistake]:
    """For the largest trial, if it is too large."""
    needs = [(training_bytes(each.settings()), each) for each in blueprints if not each.borrows]
    needed, largest = max(needs, key=lambda pair: pair[0], default=(0, None))
    if largest and needed > machine_bytes():
        cause = (
            f"makes a trial of about {size(needed)}, and this machine has {size(machine_bytes())}."
        )
        yield (
            largest.origin("width", "batch_size", "max_iters", "train_data"),
            f"{cause} {LESS_MEMORY}",
        )
