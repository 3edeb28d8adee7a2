"""Measuring accuracy at every iteration, for as long as it is changing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from dtcore.changing import has_moved, may_yet_move
from dtcore.config import CONFIDENCE, PATIENCE, Restarts, Rule, Settings, TestPrecision
from dtcore.data import Examples
from dtcore.devices import batch_size_for, measuring, tensors
from dtcore.drifting import noting_states
from dtcore.methods import Answer, Batch
from dtcore.networks import Network
from dtcore.restarts import RestartedTally
from dtcore.resting_tally import RestingTally, may_rest
from dtcore.results import Curve
from dtcore.rules import Settling, most_confident
from dtcore.run import method_for_test
from dtcore.tally import Metric, Tally

__all__ = ["Curve", "Restarts", "evaluate"]

MOST_SNAPSHOTS = 100


@torch.no_grad()
def evaluate(
    network: Network,
    settings: Settings,
    examples: Examples,
    iterations: int,
    *,
    most: int | None = None,
    precision: TestPrecision = "float32",
    rule: Rule = "latest",
    first: int = 1,
    patience: int = PATIENCE,
    confidence: float = CONFIDENCE,
    metrics: Sequence[Metric] = (),
    restarts: Restarts | None = None,
) -> Curve:
    """Read the net's answers at iterations `first` to `iterations`, or to its depth.

    With `most`, the test is made again at twice the length, up to that, while the answers are still
    changing or may yet change. To go on instead would take memory for every example.

    `latest` answers with each iteration's own output, and `max_confidence` with the most confident
    of those read so far. Under `settled`, an example stops by `patience` and `confidence`.
    Each of `metrics` is given logits, targets and inputs. With `restarts`, each run answers by the
    rule, and one of those answers is chosen.
    """
    if min(iterations, first, len(examples)) < 1 or rule not in get_args(Rule):
        raise ValueError(f"Use at least one iteration and example, and a rule of {get_args(Rule)}.")
    if precision not in get_args(TestPrecision):
        raise ValueError(f"Use a precision of {get_args(TestPrecision)}.")
    problem, device = examples.problem, next(network.parameters()).device
    method, halts = method_for_test(network, settings), settings.halting != "none"
    possible = partial(method.iterations_possible, settings)
    one, target = examples[:1].encode()
    aligned = problem.positions_in(one) == target.shape[1:] and target.ndim in (2, 3)
    drawable = aligned and problem.tolerance is None and not network.reads_tokens

    fitting = batch_size_for(examples, settings, device)

    def kind() -> Callable[..., Tally]:
        if restarts:
            return partial(RestartedTally, network, restarts)
        is_plain = rule == "latest" and first == 1 and drawable and not metrics
        if is_plain and may_rest(network, method, problem):
            return partial(RestingTally, network)
        return Tally

    streams: list[np.random.PCG64] = []  # One for each restart, which goes on through the batches.

    def answers(
        inputs: Tensor, targets: Tensor, begin: int, last: int, run: int
    ) -> Iterator[Answer]:
        batch = Batch(inputs, targets, streams[run])
        if rule == "settled":
            settling = Settling(problem, batch, patience, confidence)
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
        with measuring(network, settings, precision), ExitStack() as stack:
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
