"""What the convolutional nets share: patches, the pairs of blocks, and the head."""

from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.kernels.chain import through
from dtcore.kernels.convolution import Conv, as_links, is_plain
from dtcore.models.base import Layer
from dtcore.networks.base import Network
from dtcore.problems import problem_of
from dtcore.states import State


def conv(layer: Layer, *, relu: bool = False, bias: bool = False) -> Conv:
    return Conv(layer.dimensions, layer.inputs, layer.outputs, relu=relu, bias=bias)


class Convolutional(Network):
    pairs: nn.ModuleList
    """Pairs of blocks: one for each of the first iterations, and the last for all that follow."""
    head: nn.Module

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        problem, side = problem_of(settings), settings.patch_size
        self.dimensions = problem.dimensions
        self.patch = (1, side) if problem.dimensions == 1 else (side, side)

    def begin_pass(self, inputs: Tensor) -> Tensor:
        """Prepare every convolution, and return the inputs as an image of patches."""
        for module in self.modules():
            if isinstance(module, Conv):
                module.prepare()
        return _to_patches(inputs.unsqueeze(2) if self.dimensions == 1 else inputs, *self.patch)

    def stage(self, done: int) -> int:
        return min(done, len(self.pairs) - 1)

    def through_blocks(self, state: Tensor, done: int) -> Tensor:
        following: Tensor = self.pairs[self.stage(done)](state)
        return following

    def read(self, state: State) -> Tensor:
        layers = self.head if is_plain(self.head, nn.Sequential) else ()
        links = as_links((layer, None) for layer in layers)
        patches = through(links, state) if links else self.head(state)
        logits = _from_patches(patches.float(), *self.patch)
        return logits.squeeze(2) if self.dimensions == 1 else logits

    def by_position(self, state: State, scored: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """A patch is scored if any of its positions is."""
        if scored is not None:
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
