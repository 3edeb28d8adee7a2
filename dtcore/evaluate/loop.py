"""The test loop: measuring accuracy at every iteration, for as long as it is changing."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dtcore.build import method_for_test
from dtcore.config import Settings
from dtcore.config.evaluation import PLAIN_OPTIONS, EvaluationOptions
from dtcore.data import Examples
from dtcore.devices.batch_size import batch_size_for, positions_of
from dtcore.devices.transfer import tensors
from dtcore.evaluate.drift import recording_states
from dtcore.evaluate.eval_mode import eval_mode
from dtcore.evaluate.restarts import RestartScorer
from dtcore.evaluate.rules import SettledRule, most_confident
from dtcore.evaluate.scoring import Metric, Progress, Scorer
from dtcore.evaluate.skipping_scorer import SkippingScorer
from dtcore.kernels.converged_tiles import tile_skipper
from dtcore.kernels.convolution import prepare_kernels
from dtcore.methods import Answer, Batch
from dtcore.networks import Network
from dtcore.plugins.classes import is_built_in
from dtcore.problems.grid_mazes import taking_any_shortest
from dtcore.results.convergence import has_changed, last_quarter_begins, may_still_change
from dtcore.results.records import Curve

MOST_SNAPSHOTS = 100
"""The most iterations at which an example's answer is stored, for the report to draw."""
MOST_HELD_BYTES = 2**29
"""The memory in which a test holds its batches' states and frames, in case it has to go on."""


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
    **options: Any,
) -> Curve:
    """Score the net's answers at iterations `first` to `iterations`, or as far as it can go.

    With `most`, the test's length is doubled, up to that many iterations, while the answers may
    still change. The batches whose states fit in `MOST_HELD_BYTES` go on, and the rest start again.

    Each of `metrics` is called with logits, targets and inputs. The other keywords are the fields
    of `EvaluationOptions`.
    """
    if min(iterations, first, len(examples)) < 1:
        raise ValueError("Use at least one iteration and one example.")
    test = _Test(network, settings, examples, EvaluationOptions(**options), metrics)
    most = max(most or 0, iterations)
    while True:
        curve, may_change = test.run(first, iterations, most)
        if not may_change or iterations == most:
            return curve
        iterations = min(2 * iterations, most)


class _Test:
    def __init__(
        self,
        network: Network,
        settings: Settings,
        examples: Examples,
        options: EvaluationOptions,
        metrics: Sequence[Metric],
    ) -> None:
        for name, setting in PLAIN_OPTIONS.items():
            setting.checked(getattr(options, name))
        if options.paths == "shortest":
            examples = replace(examples, problem=taking_any_shortest(examples.problem))
        self.network, self.settings, self.examples = network, settings, examples
        self.options, self.metrics = options, metrics
        self.device = next(network.parameters()).device
        self.method = method_for_test(network, settings)
        self.drawable = _has_a_class_at_each_position(examples) and not network.reads_tokens
        self.batch_size = batch_size_for(examples, settings, self.device)
        self.held: dict[int, Progress] = {}
        """The first batches of the last, shorter run, by their number."""
        self.streams_after_held: list[np.random.PCG64] = []

    def run(self, first: int, iterations: int, most: int) -> tuple[Curve, bool]:
        """Return the scores, and whether a longer test, of up to `most`, might change them."""
        network, settings, options = self.network, self.settings, self.options
        last, limit = (self.method.iterations_possible(settings, n) for n in (iterations, most))
        with eval_mode(network, settings, options.precision):
            scorer = self._scorer(min(first, last), last, watches_drift=last < limit)
            records = scorer.watches_drift or scorer.needs_states
            with recording_states(network, scorer.record_state) if records else nullcontext():
                self._score_batches(scorer, min(first, last), last, limit)

        halts, stops_by_rule = settings.halting != "none", options.rule == "settled"
        changing = drifting = False
        if self.method.iterations_possible(settings, last + 1) != last:
            if halts and not stops_by_rule:
                changing = scorer.most_steps >= last  # Some example was cut off by the cap.
            else:
                changing = last == 1 or has_changed(np.concatenate(scorer.moves))
                is_wrong = np.concatenate(scorer.wrong) > 0
                drifting = may_still_change(np.concatenate(scorer.may_change), is_wrong)
        return scorer.curve(halts or stops_by_rule, changing), changing or drifting

    def _score_batches(self, scorer: Scorer, first: int, last: int, limit: int) -> None:
        room = self._examples_to_hold(first, last, limit)
        if self.held:
            prepare_kernels(self.network)  # A batch that goes on does not call `start` again.
            streams = copy.deepcopy(self.streams_after_held)
        else:  # Each restart has one random stream, which continues from batch to batch.
            restarts = self.options.restarts.count if self.options.restarts else 1
            streams = [np.random.PCG64(restart) for restart in range(restarts)]
        for number, batch in enumerate(self.examples.batches(scorer.batch_size(self.batch_size))):
            inputs, targets = tensors(batch, self.device)
            inputs = inputs.contiguous()  # Scoring reads across its channels many times.
            progress = self.held.pop(number, Progress())
            progress.will_go_on = scorer.examples + len(batch) <= room
            answering = partial(
                self._answers,
                inputs,
                targets,
                streams,
                first,
                limit if progress.will_go_on else last,
            )
            scorer.add(inputs, targets, answering, progress)
            if progress.will_go_on:
                self.held[number], self.streams_after_held = progress, copy.deepcopy(streams)

    def _examples_to_hold(self, first: int, last: int, limit: int) -> int:
        """A user's code always starts again, since it may keep one batch's values in attributes."""
        is_ours = is_built_in(type(self.network)) and is_built_in(type(self.method))
        if last == limit or first > 1 or self.options.restarts or not is_ours:
            return 0
        if last_quarter_begins(min(2 * last, limit)) <= last:  # That moment would have passed.
            return 0
        state_bytes = 3 * 4 * self.settings.width * self.network.states_per_position
        frame_bytes = MOST_SNAPSHOTS * (1 if self.examples.problem.classes == 2 else 8)
        return MOST_HELD_BYTES // (positions_of(self.examples) * (state_bytes + frame_bytes))

    def _answers(
        self,
        inputs: Tensor,
        targets: Tensor,
        streams: list[np.random.PCG64],
        first: int,
        last: int,
        restart: int,
    ) -> Iterator[Answer]:
        """Yield the answer that the test's rule gives at each iteration."""
        problem, options = self.examples.problem, self.options
        batch = Batch(inputs, targets, streams[restart])
        if options.rule == "settled":
            rule = SettledRule(problem, batch, options.patience, options.confidence)
            return rule.answers(self.network, self.method, first, last)
        answers = self.method.answers(self.network, batch, first, last)
        if options.rule == "latest":
            return answers
        scored = problem.counted_positions(batch.inputs, batch.targets)
        return most_confident(problem, answers, scored)

    def _scorer(self, first: int, last: int, watches_drift: bool) -> Scorer:
        shown = _shown_iterations(last) if self.drawable and first == 1 else set()
        arguments = self.examples, first, last, shown, self.metrics, self.device, watches_drift
        if self.options.restarts:
            return RestartScorer(self.network, self.method, self.options.restarts, *arguments)
        may_skip = self.options.rule == "latest" and shown and not self.metrics
        if may_skip and (skipper := tile_skipper(self.network, self.method, self.examples.problem)):
            return SkippingScorer(skipper, *arguments)
        return Scorer(*arguments)


def _shown_iterations(last: int) -> set[int]:
    """Space them by a power of two, so that a longer test shows none that a shorter one missed."""
    spacing = (
        1 if last <= MOST_SNAPSHOTS else 2 ** math.ceil(math.log2(last / (MOST_SNAPSHOTS - 2)))
    )
    return {1, *range(spacing, last, spacing), last}


def _has_a_class_at_each_position(examples: Examples) -> bool:
    inputs, targets = examples[:1].encode()
    is_aligned = examples.problem.positions_in(inputs) == targets.shape[1:]
    return is_aligned and targets.ndim in (2, 3) and examples.problem.tolerance is None
