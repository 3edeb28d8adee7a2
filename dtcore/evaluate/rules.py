"""The rules that pick a net's answer among its outputs so far. None of them needs any training."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from dtcore.methods.base import Answer, Batch, Method
from dtcore.methods.targets import broadcast_like, by_example, confidences, is_unchanged
from dtcore.networks import Network
from dtcore.networks.states import select_rows, tensors_of
from dtcore.problems import Problem


def most_confident(
    problem: Problem, answers: Iterator[Answer], scored: Tensor | None
) -> Iterator[Answer]:
    """`rule: max_confidence`: yield each example's most confident output so far."""
    best = top = None
    for logits, steps in answers:
        by_position = confidences(problem, logits)
        confidence = (by_position if scored is None else by_position * by_example(scored)).sum(1)
        if best is None or top is None:
            best, top = logits.clone(), confidence.nan_to_num(-math.inf)
        best = torch.where(broadcast_like(confidence >= top, logits), logits, best)
        top = torch.fmax(top, confidence)
        yield Answer(best, steps)


class SettledRule:
    """`rule: settled`: stop an example once it is confident and unchanged for `patience` steps."""

    def __init__(self, problem: Problem, batch: Batch, patience: int, confidence: float) -> None:
        self.problem, self.batch = problem, batch
        self.patience, self.confidence = patience, confidence
        # The attributes below have an entry for each example that has not stopped.
        self.rows = torch.arange(len(batch.inputs), device=batch.inputs.device)
        self.inputs, self.scored = batch.inputs, problem.counted_positions(*batch[:2])
        self.unchanged_for = torch.zeros_like(self.rows)
        self.previous: Tensor | None = None

    def answers(self, network: Network, method: Method, first: int, last: int) -> Iterator[Answer]:
        """Yield the answers under the caps `first` to `last`, or until every example stops."""
        run = self._run_whole_batch if network.reads_tokens else self._run_shrinking_batch
        for cap, (logits, steps) in enumerate(run(network, method, last), start=1):
            if cap == 1:
                answer = Answer(logits.clone(), steps.clone())
            answer.logits[self.rows], answer.steps[self.rows] = logits, steps
            self._stop_converged(logits)
            if cap >= first:
                yield answer
            if not len(self.rows):
                break
        if cap < first:
            yield answer

    def _run_shrinking_batch(self, network: Network, method: Method, last: int) -> Iterator[Answer]:
        """Step the net, ignoring any halting unit, and drop each example that has stopped."""
        state, context = method.start(network, self.batch)
        tensors = (*tensors_of(state), *tensors_of(context))
        if any(tensor.shape[:1] != self.rows.shape for tensor in tensors):
            yield from self._run_whole_batch(network, method, last)  # Rows cannot be dropped.
            return
        for done in range(last):
            state, count = network.step(state, context, done), len(self.rows)
            yield Answer(network.read(state), self.inputs.new_full((count, 1), done + 1))
            if len(self.rows) < count:
                state, context = select_rows(state, self.active), select_rows(context, self.active)

    def _run_whole_batch(self, network: Network, method: Method, last: int) -> Iterator[Answer]:
        """Use the method's answers. On a sequence, an iteration is a cap on each token's steps."""
        for logits, steps in method.answers(network, self.batch, 1, last):
            yield Answer(logits[self.rows], steps[self.rows])

    def _stop_converged(self, logits: Tensor) -> None:
        predicted = self.problem.predict(logits, self.inputs)
        if self.previous is not None:
            same = is_unchanged(self.problem, self.previous, predicted, self.scored)
            self.unchanged_for = (self.unchanged_for + 1) * same
        self.previous = predicted
        active = self.unchanged_for < self.patience
        if active.all():
            return
        unsure = ~(confidences(self.problem, logits) >= self.confidence)  # NaN is never confident.
        if self.scored is not None:
            unsure = unsure & by_example(self.scored).bool()
        self.active = active = active | unsure.any(dim=1)
        self.rows, self.inputs = self.rows[active], self.inputs[active]
        self.unchanged_for, self.previous = self.unchanged_for[active], predicted[active]
        self.scored = None if self.scored is None else self.scored[active]
