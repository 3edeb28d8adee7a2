"""What the convolutional nets share: patches, the pairs of blocks, and the head."""

from typing import Annotated

import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.config.declaration import About, inheritable
from dtcore.kernels import Conv, fused, is_plain
from dtcore.networks.base import Network
from dtcore.networks.ends import Ends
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
    pairs: nn.ModuleList
    """Pairs of blocks: one for each of the first iterations, and the last for all that follow."""
    head: nn.Module

    @inheritable
    def __init__(self, settings: Settings, patch_size: Annotated[int, PATCH_SIZE] = 1) -> None:
        super().__init__()
        self._ends, width = Ends.of(settings), settings.width
        self.dimensions, self._area = self._ends.dimensions, patch_size**self._ends.dimensions
        self.patch = (1, patch_size) if self.dimensions == 1 else (patch_size, patch_size)
        self._inputs = self._ends.inputs * self._area
        hidden = (width, width // 2) if self.dimensions == 1 else (32, 8)
        self._head_widths = (width, *hidden, self._ends.outputs * self._area)

    def refuse_input(self, size: int, settings: Settings) -> str | None:
        if problem_of(settings).positions(size) % self._area:
            return f"patches of {self.patch[1]} do not tile its input. Use another patch_size."
        return None

    def _patches(self, size: int, settings: Settings) -> int:
        return int(problem_of(settings).positions(size) // self._area)

    def prepare(self) -> None:
        for module in self.modules():
            if isinstance(module, Conv):
                module.prepare()

    def begin_pass(self, inputs: Tensor) -> Tensor:
        """Prepare every convolution, and return the inputs as an image of patches."""
        self.prepare()
        if self._ends.has_tokens:  # The first convolution is then an embedding.
            hot = inputs.new_zeros(
                len(inputs), self._ends.inputs, *inputs.shape[1:], dtype=torch.float32
            )
            inputs = hot.scatter_(1, inputs[:, None], 1)
        return self.to_patches(inputs)

    def to_patches(self, positions: Tensor) -> Tensor:
        """`[batch, channels, *positions]`, laid out as the state is."""
        return _to_patches(
            positions[:, :, None] if self.dimensions == 1 else positions, *self.patch
        )

    def from_patches(self, patches: Tensor) -> Tensor:
        positions = _from_patches(patches, *self.patch)
        return positions.squeeze(2) if self.dimensions == 1 else positions

    def stage(self, done: int) -> int:
        return min(done, len(self.pairs) - 1)

    def through_blocks(self, state: Tensor, done: int) -> Tensor:
        following: Tensor = self.pairs[self.stage(done)](state)
        return following

    def read(self, state: State) -> Tensor:
        layers = self.head if is_plain(self.head, nn.Sequential) else ()
        patches = (fused((layer, None) for layer in layers) or self.head)(state)
        logits = self.from_patches(patches.float())
        return logits.mean(dim=tuple(range(2, logits.dim()))) if self._ends.one_label else logits

    def by_position(self, state: State, scored: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """A patch is scored if any of its positions is."""
        if scored is not None and not self._ends.one_label:
            image = scored.reshape(len(scored), 1, -1, scored.shape[-1])
            scored = _to_patches(image, *self.patch).any(dim=1)
        return super().by_position(state, scored)


def _to_patches(image: Tensor, tall: int, wide: int) -> Tensor:
    """`[batch, channels, y, x]` to `[batch, channels * tall * wide, y / tall, x / wide]`."""
    split = image.reshape(*image.shape[:2], -1, tall, image.shape[3] // wide, wide)
    return split.permute(0, 1, 3, 5, 2, 4).flatten(1, 3) if wide > 1 else image


def _from_patches(image: Tensor, tall: int, wide: int) -> Tensor:
    split = image.reshape(len(image), -1, tall, wide, *image.shape[2:]).permute(0, 1, 4, 2, 5, 3)
    return split.reshape(*split.shape[:2], -1, image.shape[3] * wide) if wide > 1 else image
