"""What the convolutional nets share: patches, the residual blocks and the head."""

from typing import Annotated

import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.config.declaration import About, inheritable
from dtcore.networks.base import Network
from dtcore.networks.fast_path_hook import has_fast_path
from dtcore.networks.problem_shape import ProblemShape
from dtcore.networks.states import State
from dtcore.problems import problem_of

Recall = Annotated[bool, About("Show the input to every iteration.")]
Blocks = Annotated[int, About("Residual blocks in an iteration.", ge=1, le=1000, added=True)]
PATCH_SIZE = About(
    "The side of the patch of the input that each position of the state stands for.",
    ge=1,
    added=True,
)


class Convolutional(Network):
    """A net whose state is an image, `[batch, width, y, x]`, with one pixel for each patch."""

    pairs: nn.ModuleList
    """The blocks of each iteration, two by default. The last entry serves all later iterations."""
    head: nn.Module

    @inheritable
    def __init__(self, settings: Settings, patch_size: Annotated[int, PATCH_SIZE] = 1) -> None:
        super().__init__()
        self._problem_shape = shape = ProblemShape.of(settings)
        self.dimensions = shape.dimensions
        self.patch = (1, patch_size) if self.dimensions == 1 else (patch_size, patch_size)
        self._patch_area = patch_size**self.dimensions
        self._input_channels = shape.inputs * self._patch_area
        hidden = (settings.width, settings.width // 2) if self.dimensions == 1 else (32, 8)
        self._head_widths = (*hidden, shape.outputs * self._patch_area)

    def as_image(self, inputs: Tensor) -> Tensor:
        """Return the inputs as an image of patches. Tokens become one-hot channels."""
        if self._problem_shape.has_tokens:
            shape = (len(inputs), self._problem_shape.inputs, *inputs.shape[1:])
            inputs = inputs.new_zeros(shape, dtype=torch.float32).scatter_(1, inputs[:, None], 1)
        return self.to_patches(inputs)

    def stage(self, done: int) -> int:
        return min(done, len(self.pairs) - 1)

    def through_blocks(self, state: Tensor, done: int) -> Tensor:
        next_state: Tensor = self.pairs[self.stage(done)](state)
        return next_state

    @has_fast_path
    def through_head(self, state: Tensor) -> Tensor:
        patches: Tensor = self.head(state)
        return patches

    def read(self, state: State) -> Tensor:
        logits = self.from_patches(self.through_head(state).float())
        if self._problem_shape.one_label:
            return logits.mean(dim=tuple(range(2, logits.dim())))
        return logits

    def to_patches(self, positions: Tensor) -> Tensor:
        """Lay `[batch, channels, *positions]` out as the state is."""
        image = positions[:, :, None] if self.dimensions == 1 else positions
        return _to_patches(image, *self.patch)

    def from_patches(self, patches: Tensor) -> Tensor:
        image = _from_patches(patches, *self.patch)
        return image.squeeze(2) if self.dimensions == 1 else image

    def by_position(self, state: State, scored: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """A patch is scored if any of its positions is."""
        if scored is not None and not self._problem_shape.one_label:
            image = scored.reshape(len(scored), 1, -1, scored.shape[-1])
            scored = _to_patches(image, *self.patch).any(dim=1)
        return super().by_position(state, scored)

    def refuse_input(self, size: int, settings: Settings) -> str | None:
        if problem_of(settings).positions(size) % self._patch_area:
            return f"patches of {self.patch[1]} do not tile its input. Use another patch_size."
        return None

    def _patch_count(self, size: int, settings: Settings) -> int:
        return int(problem_of(settings).positions(size) // self._patch_area)


def _to_patches(image: Tensor, tall: int, wide: int) -> Tensor:
    """Turn `[batch, channels, y, x]` into `[batch, channels * tall * wide, y / tall, x / wide]`."""
    split = image.reshape(*image.shape[:2], -1, tall, image.shape[3] // wide, wide)
    return split.permute(0, 1, 3, 5, 2, 4).flatten(1, 3) if wide > 1 else image


def _from_patches(image: Tensor, tall: int, wide: int) -> Tensor:
    split = image.reshape(len(image), -1, tall, wide, *image.shape[2:]).permute(0, 1, 4, 2, 5, 3)
    return split.reshape(*split.shape[:2], -1, image.shape[3] * wide) if wide > 1 else image
