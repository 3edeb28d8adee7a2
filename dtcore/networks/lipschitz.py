"""A net in the style of DT-L (Bear et al. 2024, arXiv 2410.23451), which is made to converge.

Every convolution of the state is divided by the spectral norm of its flattened kernel, and blocks
blend with their input where Deep Thinking's add to it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.config.declaration import SettingError, inheritable
from dtcore.networks.base import weight_sets
from dtcore.networks.conv import Conv
from dtcore.networks.convolutional import Blocks, Convolutional, Recall
from dtcore.networks.fast_path_hook import has_fast_path


class NormalisedConv(Conv):
    def kernel(self) -> Tensor:
        matrix = self.weight.flatten(1).nan_to_num()  # A diverged run must not raise in the SVD.
        return self.weight / self.spectral_norm(matrix)

    @has_fast_path
    def spectral_norm(self, matrix: Tensor) -> Tensor:
        norm: Tensor = torch.linalg.matrix_norm(matrix, 2)
        return norm


class GatedBlock(nn.Module):
    """Computes `(1 - g) * state + g * elu(conv(elu(conv(state))))`, with a gate `g` per channel."""

    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        self.conv1 = NormalisedConv(dimensions, width, width)
        self.conv2 = NormalisedConv(dimensions, width, width)
        self.gate = nn.Parameter(torch.zeros(width))

    def forward(self, state: Tensor) -> Tensor:
        change = functional.elu(self.conv2(functional.elu(self.conv1(state))))
        return state.lerp(change, self.gate.sigmoid().to(state.dtype)[:, None, None])


class Lipschitz(Convolutional):
    replayable = False  # A replayed update calls `start` twice, which batch norm would count.

    @inheritable
    def __init__(self, settings: Settings, recall: Recall = True, blocks: Blocks = 2) -> None:
        super().__init__(settings)
        dimensions, width = self.dimensions, settings.width
        if settings.batch_size * self._patch_count(settings.train_sizes[0], settings) == 1:
            cause = "is 1, which with a single patch leaves batch norm nothing to average."
            raise SettingError("batch_size", f"{cause} Use 2 or more.")

        def conv_norm_elu(inputs: int, outputs: int) -> list[nn.Module]:
            return [Conv(dimensions, inputs, outputs), nn.BatchNorm2d(outputs), nn.ELU()]

        self.projection = nn.Sequential(*conv_norm_elu(self._input_channels, width))

        self.state = NormalisedConv(dimensions, width, width)
        self.input = Conv(dimensions, self._input_channels, width, bias=True) if recall else None
        self.pairs = nn.ModuleList(
            nn.Sequential(*(GatedBlock(dimensions, width) for _ in range(blocks)))
            for _ in range(weight_sets(settings))
        )

        first, second, logits = self._head_widths
        last = Conv(dimensions, second, logits, bias=True)
        self.head = nn.Sequential(*conv_norm_elu(width, first), *conv_norm_elu(first, second), last)

    @has_fast_path
    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        image = self.as_image(inputs)
        return self.projection(image), self.input(image) if self.input else inputs

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        state = functional.elu(self.state(state, added=context if self.input else None))
        return self.through_blocks(state, done)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        recall = self.input.parameters() if self.input else ()
        return [*self.state.parameters(), *recall, *self.pairs.parameters()]
