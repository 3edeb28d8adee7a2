"""How many multiplications a run takes. A `Timing` turns that into seconds."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import fmean

import torch
from torch.utils.flop_counter import FlopCounterMode

from dtcore.build import build_network
from dtcore.config import Settings
from dtcore.config.parts import method_of
from dtcore.data import epoch_size, training_selections
from dtcore.methods.progressive import Unroll
from dtcore.networks.ends import Ends
from dtcore.plugins.classes import is_plugin
from dtcore.problems import PooledProblem, problem_of, settings_for
from dtsweep.plan.estimate.steps import expected_steps, typical_unroll
from dtsweep.store.records import Measurement, Probe
from dtsweep.user_code.net_shapes import as_built

WITH_GRADIENT = 4
"""The time of an iteration that is also run backward, in forward ones. Small nets take over 3."""
BOUND_BY_ARITHMETIC, ALIKE_WITHIN = 2e8, 4
"""The multiplications of an iteration from which a net is large, and a factor of little effect."""


@dataclass(frozen=True)
class Timing:
    """The seconds that one multiplication took in a net of these settings."""

    settings: Settings
    threads: int
    device: str
    seconds: float
    was_asked_for: bool = False
    """Whether it was timed for this plan, and is not just some earlier run's."""

    def stands_for(self, settings: Settings) -> bool:
        """A small net's time goes on calls and not on arithmetic, and says nothing of a larger."""
        small, large = sorted(map(_iteration_size, (self.settings, settings)))
        return self.was_asked_for or min(large, BOUND_BY_ARITHMETIC) <= ALIKE_WITHIN * small

    def distance(self, settings: Settings, threads: int) -> float:
        """How badly it would stand for other settings of its problem."""
        own = self.settings
        ratios = (
            (own.width / settings.width) ** 2,
            own.batch_size / settings.batch_size,
            float(own.patch_size) / settings.patch_size,
            _positions(own, own.train_data) / _positions(settings, settings.train_data),
            (self.threads / threads) ** 3,
        )
        unlike: float = 4 * (own.precision != settings.precision) + (
            own.group_norm != settings.group_norm
        )
        unlike += 2 * (own.halting != settings.halting) + (own.model != settings.model)
        return (
            sum(abs(math.log(r)) for r in ratios)
            + unlike
            + abs(float(own.alpha - settings.alpha)) / 10
        )


def _iteration_size(settings: Settings) -> float:
    positions = _positions(settings, settings.train_data)
    return settings.batch_size * positions * step_and_head(settings)[0]


def update_cost(settings: Settings) -> float:
    """The full term, which under halting reads every step, and the progressive one."""
    (step, head), alpha, halts = (
        step_and_head(settings),
        float(settings.alpha),
        settings.halting != "none",
    )
    (silent, steps), (n, k) = typical_unroll(settings), Unroll.typical(settings.max_iters)
    full = silent * step + WITH_GRADIENT * (steps * step + (steps if halts else 1) * head)
    progressive = (n * step if halts or alpha == 1 else 0) + WITH_GRADIENT * (k * step + head)
    per_position = (alpha < 1) * full + (alpha > 0) * progressive
    return settings.batch_size * _positions(settings, settings.train_data) * per_position


def epoch_cost(settings: Settings) -> float:
    (step, head), updates = step_and_head(settings), epoch_size(settings) // settings.batch_size
    update = fmean(update_cost(replace(settings, train_data=n)) for n in settings.train_sizes)
    chosen = training_selections(settings)[1]
    usual = method_of(settings).trained_depth(settings, settings.val_data or settings.train_data)
    steps = expected_steps(settings, settings.val_iterations or usual)
    return updates * update + chosen.count * _positions(settings, chosen.difficulty.largest) * (
        steps * step + head
    )


def evaluation_cost(settings: Settings, wanted: Measurement) -> float:
    chosen = wanted.selection
    positions = _positions(settings, chosen.difficulty.largest)
    if isinstance(wanted, Probe):
        options = wanted.options
        iterations = options.iterations * (2 if options.kind == "alignment" else 1)
        if options.kind == "bit_flip":  # How long a recovery takes is a guess.
            iterations = (options.after or 0) + positions * settings.max_iters // 2
    else:
        iterations = expected_steps(settings, wanted.iterations) * wanted.runs
    return chosen.count * positions * iterations * sum(step_and_head(settings))


def step_and_head(settings: Settings) -> tuple[float, float]:
    """The multiplications at each position. The papers' net stands in for a user's."""
    plain = replace(as_built(settings), method=None, halting="none", max_iters=1)
    if is_plugin(settings.model):
        plain = settings_for(
            "mazes" if problem_of(settings).dimensions == 2 else "prefix_sums", width=settings.width
        )
    return _counted(plain)


@lru_cache(maxsize=1024)
def _counted(settings: Settings) -> tuple[float, float]:
    problem = problem_of(settings)
    with torch.device("meta"), torch.no_grad():
        network = build_network(settings).eval()
        if network.reads_tokens:
            shape, inputs = [1], torch.empty(1, 1, 1)
        else:
            ends = Ends.of(settings)
            shape = [2 * settings.patch_size] * ends.dimensions
            if isinstance(problem, PooledProblem):  # Its sizes all have one shape.
                shape = [*problem.positions_in(problem.encode(problem.two_rows(1))[0])]
            inputs = (
                torch.empty(1, *shape).long()
                if problem.vocabulary
                else torch.empty(1, ends.inputs, *shape)
            )
        state, context = network.start(inputs)
        with FlopCounterMode(display=False) as step:
            network.step(state, network.tokens(context)[0], 0)
        with FlopCounterMode(display=False) as head:
            network.read(state)
    each = 2 * math.prod(shape)  # The counter takes an addition for every multiplication.
    return _without_attention(step) / each, _without_attention(head) / each


def _without_attention(counter: FlopCounterMode) -> int:
    """Attention's share depends on the length, and is small in a window or on short examples."""
    counts = counter.get_flop_counts().get("Global", {})
    return sum(count for operation, count in counts.items() if operation != torch.ops.aten.bmm)


def _positions(settings: Settings, size: int) -> int:
    return problem_of(settings).positions(size)
