"""What a model says about itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from dtcore.config import Mistake, Settings
from dtcore.problems import Difficulty, problem_of

Part = Literal["start", "step", "head"]


class Layer(NamedTuple):
    """A convolution of kernel 3 over `dimensions` axes, or with 0 of them a linear layer."""

    part: Part
    dimensions: int
    inputs: int
    outputs: int
    repeats: int = 1
    """How many layers of this shape the part has."""

    @property
    def weights(self) -> int:
        return int(self.repeats * self.inputs * self.outputs * 3**self.dimensions)


@dataclass(frozen=True)
class Model:
    """A convolutional net that reads every setting. Subclasses say where they differ."""

    network: str = ""
    """Its class in `dtcore.networks`, as `module:Class`."""
    ignores: ClassVar[tuple[str, ...]] = ()
    """Settings that have no effect on it, and so are left out of a run's id."""
    reads_tokens: ClassVar[bool] = False
    """Whether it reads a sequence, as opposed to a whole string or grid at once."""
    iterates: ClassVar[bool] = True
    """Whether it can go on past `max_iters`."""

    def layers(self, settings: Settings) -> dict[str, Layer]:
        """The layers of the papers' nets, by name. They stand in for the cost of a user's net."""
        problem, width = problem_of(settings), settings.width
        axes, patch = problem.dimensions, settings.patch_size**problem.dimensions
        first, second = (width, width // 2) if axes == 1 else (32, 8)
        recall = {
            "recall_input": Layer("start", axes, problem.channels * patch, width),
            "recall_state": Layer("step", axes, width, width),
        }
        return (recall if settings.recall else {}) | {
            "projection": Layer("start", axes, problem.channels * patch, width),
            "block": Layer("step", axes, width, width, repeats=2 * settings.blocks),
            "head_1": Layer("head", axes, width, first),
            "head_2": Layer("head", axes, first, second),
            "logits": Layer("head", axes, second, problem.classes * patch),
        }

    def cost(self, settings: Settings, part: Part) -> float:
        """The multiplications that one part of the net makes at each position of the input."""
        own = (layer for layer in self.layers(settings).values() if layer.part == part)
        return float(sum(x.weights / settings.patch_size**x.dimensions for x in own))

    def parameters(self, settings: Settings, weight_sets: int) -> int:
        """How many numbers the net learns, apart from those that its method adds."""
        layers, pairs = self.layers(settings), weight_sets if self.iterates else settings.max_iters
        return sum(x.weights * (pairs if name == "block" else 1) for name, x in layers.items())

    def positions(self, settings: Settings, data: Difficulty) -> int:
        """How many positions the state has on an input of this difficulty. Each is a patch."""
        problem = problem_of(settings)
        patch: int = 1 if self.reads_tokens else settings.patch_size**problem.dimensions
        return problem.positions(data) // patch

    def mistakes(self, settings: Settings) -> Iterator[Mistake]:
        return iter(())

    def refuse_size(self, size: int, settings: Settings) -> str | None:
        problem, side = problem_of(settings), settings.patch_size
        if (
            side > 1
            and not self.reads_tokens
            and problem.positions(size) % side**problem.dimensions
        ):
            return f"patches of {side} do not tile its input. Use another patch_size."
        return None
