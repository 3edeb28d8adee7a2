"""The test loop: measuring accuracy at every iteration, for as long as it is changing."""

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
from dtcore.devices.batch_size import batch_size_for
from dtcore.devices.transfer import tensors
from dtcore.evaluate.drift import recording_states
from dtcore.evaluate.eval_mode import eval_mode
from dtcore.evaluate.restarts import RestartScorer
from dtcore.evaluate.rules import SettledRule, most_confident
from dtcore.evaluate.scoring import Metric, Scorer
from dtcore.evaluate.skipping_scorer import SkippingScorer
from dtcore.kernels.converged_tiles import tile_skipper
from dtcore.methods import Answer, Batch
from dtcore.networks import Network
from dtcore.problems.grid_mazes import taking_any_shortest
from dtcore.results.convergence import has_changed, may_still_change
from dtcore.results.records import Curve

MOST_SNAPSHOTS = 100
"""The most iterations at which an example's answer is stored, for the report to draw."""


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

    With `most`, the test is repeated at twice the length, up to that many iterations, while the
    answers may still change. Continuing instead would take memory for every example's state.

    Each of `metrics` is called with logits, targets and inputs. The other keywords are the fields
    of `EvaluationOptions`.
    """
    if min(iterations, first, len(examples)) < 1:
        raise ValueError("Use at least one iteration and one example.")
    test = _Test(network, settings, examples, EvaluationOptions(**options), metrics)
    while True:
        curve, may_change = test.run(first, iterations, watch_states=bool(most))
        if not (may_change and most and iterations < most):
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

    def run(self, first: int, iterations: int, watch_states: bool) -> tuple[Curve, bool]:
        """Return the scores, and whether a longer test might change them."""
        network, settings, options = self.network, self.settings, self.options
        last = self.method.iterations_possible(settings, iterations)
        # Each restart has one random stream, which continues from batch to batch.
        restarts = options.restarts.count if options.restarts else 1
        streams = [np.random.PCG64(restart) for restart in range(restarts)]

        def answers(inputs: Tensor, targets: Tensor, restart: int) -> Iterator[Answer]:
            return self._answers(Batch(inputs, targets, streams[restart]), min(first, last), last)

        with eval_mode(network, settings, options.precision):
            scorer = self._scorer(first, last)
            with recording_states(network, scorer.latest_state) if watch_states else nullcontext():
                for batch in self.examples.batches(scorer.batch_size(self.batch_size)):
                    inputs, targets = tensors(batch, self.device)
                    inputs = inputs.contiguous()  # Scoring reads across its channels many times.
                    scorer.add(inputs, targets, partial(answers, inputs, targets))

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

    def _answers(self, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        """Yield the answer that the test's rule gives at each iteration."""
        problem, options = self.examples.problem, self.options
        if options.rule == "settled":
            rule = SettledRule(problem, batch, options.patience, options.confidence)
            return rule.answers(self.network, self.method, first, last)
        answers = self.method.answers(self.network, batch, first, last)
        if options.rule == "latest":
            return answers
        scored = problem.counted_positions(batch.inputs, batch.targets)
        return most_confident(problem, answers, scored)

    def _scorer(self, first: int, last: int) -> Scorer:
        shown: set[int] = set()
        if self.drawable and min(first, last) == 1:
            spread = np.linspace(1, last, min(last, MOST_SNAPSHOTS))
            shown = set(spread.round().astype(int).tolist())
        arguments = self.examples, min(first, last), last, shown, self.metrics, self.device
        if self.options.restarts:
            return RestartScorer(self.network, self.method, self.options.restarts, *arguments)
        may_skip = self.options.rule == "latest" and first == 1 and shown and not self.metrics
        if may_skip and (skipper := tile_skipper(self.network, self.method, self.examples.problem)):
            return SkippingScorer(skipper, *arguments)
        return Scorer(*arguments)


def _has_a_class_at_each_position(examples: Examples) -> bool:
    inputs, targets = examples[:1].encode()
    is_aligned = examples.problem.positions_in(inputs) == targets.shape[1:]
    return is_aligned and targets.ndim in (2, 3) and examples.problem.tolerance is None
