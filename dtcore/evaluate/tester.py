"""Running a net on a test's batches, and holding them in case the test has to go on."""

import copy
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext
from functools import partial
from threading import Event
from typing import NamedTuple

import numpy as np
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.evaluation import EvaluationOptions
from dtcore.data import Examples
from dtcore.devices.batch_size import batch_size_for, numbers_in_a_state, positions_of
from dtcore.devices.transfer import tensors
from dtcore.evaluate.drift import recording_states
from dtcore.evaluate.restarts import RestartScorer
from dtcore.evaluate.rules import SettledRule, most_confident
from dtcore.evaluate.scoring import Metric, Progress, Scorer
from dtcore.evaluate.skipping_scorer import SkippingScorer
from dtcore.kernels.converged_tiles import tile_skipper
from dtcore.kernels.convolution import prepare_kernels
from dtcore.methods import Answer, Batch, Method
from dtcore.networks import Network
from dtcore.plugins.classes import is_built_in
from dtcore.results.convergence import last_quarter_begins

MOST_SNAPSHOTS = 100
"""The most iterations at which an example's answer is stored, for the report to draw."""
MOST_HELD_BYTES = 2**29
"""The memory in which a test holds its batches' states and frames, in case it has to go on."""


class Test(NamedTuple):
    """What all the threads of one test share."""

    settings: Settings
    method: Method
    options: EvaluationOptions
    metrics: Sequence[Metric]
    threads: int
    cancelled: Event

    def check_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError


class Tester:
    def __init__(self, test: Test, network: Network, examples: Examples) -> None:
        self.test, self.network, self.examples = test, network, examples
        self.device = next(network.parameters()).device
        self.drawable = _has_a_class_at_each_position(examples) and not network.reads_tokens
        self.batch_size = batch_size_for(examples, test.settings, self.device)
        self.held: dict[int, Progress] = {}
        """The first batches of the last, shorter test, by their number."""
        self.streams_after_held: list[np.random.PCG64] = []

    def score(self, first: int, last: int, limit: int) -> Scorer:
        """Score iterations `first` to `last`, in `eval_mode`. No later call goes beyond `limit`."""
        scorer = self._scorer(first, last, watches_drift=last < limit)
        records = scorer.watches_drift or scorer.needs_states
        with recording_states(self.network, scorer.record_state) if records else nullcontext():
            self._score_batches(scorer, first, last, limit)
        return scorer

    def _score_batches(self, scorer: Scorer, first: int, last: int, limit: int) -> None:
        room = self._examples_to_hold(first, last, limit)
        if self.held:
            prepare_kernels(self.network)  # A batch that goes on does not call `start` again.
            streams = copy.deepcopy(self.streams_after_held)
        else:  # Each restart has one random stream, which continues from batch to batch.
            restarts = self.test.options.restarts.count if self.test.options.restarts else 1
            streams = [np.random.PCG64(restart) for restart in range(restarts)]
        for number, batch in enumerate(
            self.examples.batches_of_about(scorer.batch_size(self.batch_size))
        ):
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
        is_ours = is_built_in(type(self.network)) and is_built_in(type(self.test.method))
        if last == limit or first > 1 or self.test.options.restarts or not is_ours:
            return 0
        if last_quarter_begins(min(2 * last, limit)) <= last:  # That moment would have passed.
            return 0
        state_bytes = 3 * 4 * numbers_in_a_state(self.examples, self.test.settings)
        frame_bytes = positions_of(self.examples) * (1 if self.examples.problem.classes == 2 else 8)
        return MOST_HELD_BYTES // self.test.threads // (state_bytes + MOST_SNAPSHOTS * frame_bytes)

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
        problem, options = self.examples.problem, self.test.options
        batch = Batch(inputs, targets, streams[restart])
        if options.rule == "settled":
            rule = SettledRule(problem, batch, options.patience, options.confidence)
            answers = rule.answers(self.network, self.test.method, first, last)
        else:
            answers = self.test.method.answers(self.network, batch, first, last)
        if options.rule == "max_confidence":
            answers = most_confident(problem, answers, problem.counted_positions(inputs, targets))
        for answer in answers:
            self.test.check_cancelled()
            yield answer

    def _scorer(self, first: int, last: int, watches_drift: bool) -> Scorer:
        shown = _shown_iterations(last) if self.drawable and first == 1 else set()
        arguments = self.examples, first, last, shown, self.test.metrics, self.device, watches_drift
        if self.test.options.restarts:
            return RestartScorer(
                self.network, self.test.method, self.test.options.restarts, *arguments
            )
        may_skip = self.test.options.rule == "latest" and shown and not self.test.metrics
        if may_skip and (
            skipper := tile_skipper(self.network, self.test.method, self.examples.problem)
        ):
            return SkippingScorer(skipper, self.test.check_cancelled, *arguments)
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
