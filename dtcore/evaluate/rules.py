"""Which of a net's outputs so far is its answer. None of these needs any training."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from dtcore.methods.base import Answer, Batch, Method
from dtcore.methods.targets import by_example, has_stood, sureness
from dtcore.networks import Network
from dtcore.networks.states import select_rows, tensors_of
from dtcore.problems import Problem


def most_confident(
    problem: Problem, given: Iterator[Answer], scored: Tensor | None
) -> Iterator[Answer]:
    kept = top = None
    for logits, steps in given:
        sure = sureness(problem, logits)
        confidence = (sure if scored is None else sure * by_example(scored)).sum(1)
        if kept is None or top is None:
            kept, top = logits.clone(), confidence.nan_to_num(-math.inf)
        latest = (confidence >= top).view(-1, *[1] * (logits.dim() - 1))
        kept, top = torch.where(latest, logits, kept), torch.fmax(top, confidence)
        yield Answer(kept, steps)


class Settling:
    """An example stops once its answer has stood for `patience` iterations, and it is sure."""

    def __init__(self, problem: Problem, batch: Batch, patience: int, confidence: float) -> None:
        self.problem, self.batch = problem, batch
        self.patience, self.confidence = patience, confidence
        self.rows = torch.arange(len(batch.inputs), device=batch.inputs.device)
        """The examples that go on. The next three have an entry for each."""
        self.inputs, self.unchanged = batch.inputs, torch.zeros_like(self.rows)
        self.scored = problem.counted_positions(batch.inputs, batch.targets)
        self.before: Tensor | None = None

    def answers(self, network: Network, method: Method, first: int, last: int) -> Iterator[Answer]:
        """Those under the caps `first` to `last`. They end once every example has stopped."""
        by_cap = self._of_whole_batch if network.reads_tokens else self._of_one_token
        for cap, given in enumerate(by_cap(network, method, last), start=1):
            if cap == 1:
                kept = Answer(given.logits.clone(), given.steps.clone())
            kept.logits[self.rows], kept.steps[self.rows] = given
            self._judge(given.logits)
            if cap >= first:
                yield kept
        if cap < first:
            yield kept

    def _of_one_token(self, network: Network, method: Method, last: int) -> Iterator[Answer]:
        """A halting unit plays no part. An example that has stopped leaves the batch."""
        state, context = method.start(network, self.batch)
        if any(
            part.shape[:1] != self.rows.shape for part in (*tensors_of(state), *tensors_of(context))
        ):
            yield from self._of_whole_batch(network, method, last)  # None can be taken out of it.
            return
        for done in range(last):
            state, count = network.step(state, context, done), len(self.rows)
            yield Answer(network.read(state), self.inputs.new_full((count, 1), done + 1))
            if not len(self.rows):
                return
            if len(self.rows) < count:
                state, context = select_rows(state, self.going), select_rows(context, self.going)

    def _of_whole_batch(self, network: Network, method: Method, last: int) -> Iterator[Answer]:
        """For a sequence, an iteration is a cap on each token's steps, as the method has it."""
        for logits, steps in method.answers(network, self.batch, 1, last):
            yield Answer(logits[self.rows], steps[self.rows])
            if not len(self.rows):
                return

    def _judge(self, logits: Tensor) -> None:
        answer = self.problem.predict(logits, self.inputs)
        if self.before is not None:
            self.unchanged = (self.unchanged + 1) * has_stood(
                self.problem, self.before, answer, self.scored
            )
        self.before = answer
        self.going = self.unchanged < self.patience
        if not self.going.all():
            unsure = ~(sureness(self.problem, logits) >= self.confidence)  # NaN is never sure.
            unsure = unsure if self.scored is None else unsure & by_example(self.scored).bool()
            self.going |= unsure.any(dim=1)
        if not self.going.all():
            own = (self.rows, self.inputs, self.unchanged, answer)
            self.rows, self.inputs, self.unchanged, self.before = (t[self.going] for t in own)
            self.scored = None if self.scored is None else self.scored[self.going]
