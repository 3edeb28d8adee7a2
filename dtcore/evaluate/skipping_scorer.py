"""Recording the results of a test that `kernels/converged_tiles.py` runs."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from dtcore.evaluate.drift import Moment, may_change
from dtcore.evaluate.scoring import Frame, RunNet, Scorer
from dtcore.kernels.converged_tiles import TileSkipper


class SkippingScorer(Scorer):
    def __init__(self, skipper: TileSkipper, *scorer_arguments: Any) -> None:
        super().__init__(*scorer_arguments)
        self.skipper = skipper

    def batch_size(self, fitting: int) -> int:
        """Every layer stores its output, so fewer examples fit."""
        return max(1, fitting // 4)

    def add(self, inputs: Tensor, targets: Tensor, answering: RunNet) -> None:
        shown = self.shown if len(self.snapshots) < 2 else set()
        wrong, earlier, last, answers_of = self.skipper.run(
            inputs, targets, len(self.sums), self.last_quarter_index + 1, shown
        )
        self.sums[:, :2] += torch.stack([wrong == 0, wrong], dim=2).sum(dim=1)
        examples_before = self.examples
        drifting = may_change(self.problem, inputs, targets, Moment(*earlier), Moment(*last))
        self.end_batch(inputs, targets, wrong[self.last_quarter_index], wrong[-1], drifting)

        def frames(example: int) -> Iterator[Frame]:
            for iteration, answer in answers_of(example).items():
                yield Frame(iteration, answer, not wrong[iteration - 1, example])

        if shown:
            scored = self.problem.counted_positions(inputs, targets)
            self.add_snapshots(frames, scored, examples_before)
