"""Counting a Deep Thinking net's test without a look at its logits, by `kernels/resting.py`."""

from collections.abc import Iterator
from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor

from dtcore.evaluate.drift import Moment, may_change
from dtcore.evaluate.scoring import Answering, Frame, Scorer
from dtcore.methods import Method
from dtcore.methods.progressive import Progressive
from dtcore.methods.targets import by_example
from dtcore.networks import Network
from dtcore.networks.deep_thinking import DeepThinking
from dtcore.problems import Problem


def may_rest(network: Network, method: Method, problem: Problem) -> TypeGuard[DeepThinking]:
    """Whether a test is no more than the net's own steps, with a bit to judge at each position.

    Ask it while the net is being measured.
    """
    if not (isinstance(network, DeepThinking) and type(method).answers is Progressive.answers):
        return False
    return problem.judges_each_bit() and network.at_rest() is not None


class RestingTally(Scorer):
    def __init__(self, network: DeepThinking, *of_tally: Any) -> None:
        super().__init__(*of_tally)
        resting = network.at_rest()
        assert resting is not None
        self.network, self.resting = network, resting

    def batch_size(self, fitting: int) -> int:
        """Every layer keeps its output, so fewer fit."""
        return max(1, fitting // 4)

    def add(self, inputs: Tensor, targets: Tensor, answering: Answering) -> None:
        problem, network = self.problem, self.network
        both = torch.stack([torch.ones_like(targets), torch.zeros_like(targets)], dim=1).float()
        zeros, ones = (problem.predict(logits, inputs) for logits in (both, -both))
        if_zero, if_one = (problem.wrong_positions(each, inputs, targets) for each in (zeros, ones))
        run = self.resting(
            *network.start(inputs), network.to_patches((if_one.char() - if_zero.char())[:, None])
        )
        run.wrong += by_example(if_zero).sum(dim=1).numpy()

        shown = self.shown if len(self.snapshots) < 2 else set()
        answers, earlier = dict[int, Tensor](), None
        counts = np.empty((len(self.sums), len(inputs)), np.int64)
        for read in range(len(counts)):
            if not run.step():
                counts[read:] = run.wrong
                answers |= {at: run.answer for at in sorted(shown) if at > read}
                break
            counts[read] = run.wrong
            if read == self.compared_read:
                earlier = Moment(network.from_patches(run.logits), (run.state,)).copy()
            if read + 1 in shown:
                answers[read + 1] = run.answer.clone()

        wrong = torch.from_numpy(counts)
        last = Moment(network.from_patches(run.logits), (run.state,))
        self.sums[:, :2] += torch.stack([wrong == 0, wrong], dim=2).sum(dim=1)
        scored, before = problem.counted_positions(inputs, targets), self.examples
        drifting = may_change(problem, inputs, targets, earlier or last, last)
        self.end_batch(inputs, targets, wrong[self.compared_read], wrong[-1], drifting)

        def frames(own: int) -> Iterator[Frame]:
            for at, answer in answers.items():
                bits = network.from_patches(answer[own, None])[0, 0]
                yield Frame(at, bits * ones[own] * (targets[own] >= 0), not wrong[at - 1, own])

        if shown:
            self.add_snapshots(frames, scored, before)
