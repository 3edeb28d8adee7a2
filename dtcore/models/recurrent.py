"""The RNN, the LSTM and the GRU, which read a sequence token by token."""

from collections.abc import Iterator
from dataclasses import dataclass

from dtcore.config import Mistake, Settings
from dtcore.models.base import Layer, Model
from dtcore.problems import SequenceProblem, problem_of


@dataclass(frozen=True)
class RecurrentModel(Model):
    gates: int = 1
    ignores = ("recall", "blocks", "group_norm", "patch_size", "lr_throttle")
    reads_tokens = True

    def layers(self, settings: Settings) -> dict[str, Layer]:
        problem, width = problem_of(settings), settings.width
        assert isinstance(problem, SequenceProblem)
        return {
            "input": Layer("start", 0, problem.input_channels(settings), self.gates * width),
            "state": Layer("step", 0, width, self.gates * width),
            "head": Layer("head", 0, width, problem.classes * problem.outputs),
        }

    def parameters(self, settings: Settings, weight_sets: int) -> int:
        given, state, head = (x.weights + x.outputs for x in self.layers(settings).values())
        return weight_sets * (given + state) + head + self.gates * settings.width  # And the flag.

    def mistakes(self, settings: Settings) -> Iterator[Mistake]:
        if settings.alpha > 0:
            yield (
                "alpha",
                f"is {settings.alpha:g}, but {settings.model} has no progressive loss. Use 0.",
            )
