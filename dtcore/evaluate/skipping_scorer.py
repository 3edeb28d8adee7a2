"""Recording the results of a test that `kernels/converged_tiles.py` runs."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from dtcore.evaluate.drift import Moment
from dtcore.evaluate.scoring import Frame, Progress, RunNet, Scorer
from dtcore.kernels.converged_tiles import TileSkipper


class SkippingScorer(Scorer):
    def __init__(
        self, skipper: TileSkipper, check_cancelled: Callable[[], None], *scorer_arguments: Any
    ) -> None:
        super().__init__(*scorer_arguments)
        self.skipper, self.check_cancelled = skipper, check_cancelled

    def batch_size(self, fitting: int) -> int:
        """Every layer stores its output, so fewer examples fit."""
        return max(1, fitting // 4)

    def add(self, inputs: Tensor, targets: Tensor, answering: RunNet, progress: Progress) -> None:
        shown = self.choose_frames(progress)
        span = range(progress.done, len(self.sums))
        latest_wrong, earlier, last, answers, decode = self.skipper.run(
            inputs,
            targets,
            progress.source,
            span,
            self.last_quarter_index + 1,
            shown,
            self.check_cancelled,
        )
        # A copy, so that the other layers' outputs are freed.
        progress.source = last[1][0].clone() if progress.will_go_on else None
        progress.frames |= answers
        progress.stretches.append(latest_wrong)
        wrong = torch.cat(progress.stretches)

        self.sums[:, :2] += torch.stack([wrong == 0, wrong], dim=2).sum(dim=1)
        examples_before = self.examples
        drifting = self.drifting(inputs, targets, Moment(*earlier), Moment(*last))
        self.end_batch(inputs, targets, wrong[self.last_quarter_index], wrong[-1], drifting)

        def frames(example: int) -> Iterator[Frame]:
            for iteration, answer in progress.frames.items():
                yield Frame(iteration, decode(answer, example), not wrong[iteration - 1, example])

        if shown:
            scored = self.problem.counted_positions(inputs, targets)
            self.add_snapshots(frames, scored, examples_before)
