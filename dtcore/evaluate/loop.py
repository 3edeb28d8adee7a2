"""Measuring accuracy at every iteration, for as long as it is changing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dtcore.build import method_for_test
from dtcore.config import Settings
from dtcore.config.evaluation import PLAIN_OPTIONS, EvaluationOptions
from dtcore.data import Examples
from dtcore.devices.batch_size import batch_size_for
from dtcore.devices.transfer import tensors
from dtcore.evaluate.drift import noting_states
from dtcore.evaluate.eval_mode import eval_mode
from dtcore.evaluate.restarts import RestartScorer
from dtcore.evaluate.resting_scores import RestingTally, may_rest
from dtcore.evaluate.rules import Settling, most_confident
from dtcore.evaluate.scoring import Metric, Scorer
from dtcore.methods import Answer, Batch
from dtcore.networks import Network
from dtcore.results.convergence import has_moved, may_yet_move
from dtcore.results.records import Curve

MOST_SNAPSHOTS = 100


@torch.no_grad()
def evaluate(
    network: Network,
    settings: Settings,
    examples: Examples,
    iterations: int,
    *,
    most: int | None = None,
    first: int = 1,
    metrics: Sequence[Metric] = (),
    **given: Any,
) -> Curve:
    """Read the net's answers at iterations `first` to `iterations`, or to its depth.

    With `most`, the test is made again at twice the length, up to that, while the answers are still
    changing or may yet change. To go on instead would take memory for every example.

    Each of `metrics` is called with logits, targets and inputs. The other keywords are the fields
    of `EvaluationOptions`.
    """
    if min(iterations, first, len(examples)) < 1:
        raise ValueError("Use at least one iteration and one example.")
    options = EvaluationOptions(**given)
    for name, setting in PLAIN_OPTIONS.items():
        setting.checked(getattr(options, name))
    rule, restarts = options.rule, options.restarts
    problem, device = examples.problem, next(network.parameters()).device
    method, halts = method_for_test(network, settings), settings.halting != "none"
    possible = partial(method.iterations_possible, settings)
    one, target = examples[:1].encode()
    aligned = problem.positions_in(one) == target.shape[1:] and target.ndim in (2, 3)
    drawable = aligned and problem.tolerance is None and not network.reads_tokens

    fitting = batch_size_for(examples, settings, device)

    def kind() -> Callable[..., Scorer]:
        if restarts:
            return partial(RestartScorer, network, restarts)
        is_plain = rule == "latest" and first == 1 and drawable and not metrics
        if is_plain and may_rest(network, method, problem):
            return partial(RestingTally, network)
        return Scorer

    streams: list[np.random.PCG64] = []  # One for each restart, which goes on through the batches.

    def answers(
        inputs: Tensor, targets: Tensor, begin: int, last: int, run: int
    ) -> Iterator[Answer]:
        batch = Batch(inputs, targets, streams[run])
        if rule == "settled":
            settling = Settling(problem, batch, options.patience, options.confidence)
            return settling.answers(network, method, begin, last)
        given = method.answers(network, batch, begin, last)
        if rule == "latest":
            return given
        return most_confident(problem, given, problem.counted_positions(*batch[:2]))

    def tested(last: int) -> tuple[Curve, bool]:
        """The result, and whether it is worth a longer test."""
        begin = min(first, last)
        spread = np.linspace(1, last, min(last, MOST_SNAPSHOTS)).round().astype(int).tolist()
        shown = set(spread) if begin == 1 and drawable else set()
        with eval_mode(network, settings, options.precision), ExitStack() as stack:
            tally = kind()(examples, begin, last, shown, metrics, device)
            streams[:] = map(np.random.PCG64, range(restarts.count if restarts else 1))
            if most:
                stack.enter_context(noting_states(network, tally.latest_state))
            for some in examples.batches(tally.batch_size(fitting)):
                inputs, targets = tensors(some, device)
                inputs = inputs.contiguous()  # Scoring goes across its channels at every iteration.
                tally.add(inputs, targets, partial(answers, inputs, targets, begin, last))
        if possible(last + 1) == last:
            changing = drifting = False
        elif halts and rule != "settled":
            changing, drifting = tally.most_steps >= last, False
        else:
            changing = last == 1 or has_moved(np.concatenate(tally.moves))
            drifting = may_yet_move(
                np.concatenate(tally.may_change), np.concatenate(tally.wrong) > 0
            )
        return tally.curve(halts or rule == "settled", changing), changing or drifting

    curve, goes_on = tested(possible(iterations))
    while goes_on and most and iterations < most:
        iterations = min(2 * iterations, most)
        curve, goes_on = tested(possible(iterations))
    return curve
