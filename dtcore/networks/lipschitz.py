"""A net in the style of DT-L (Bear et al. 2024, arXiv 2410.23451), which is made to converge.

Every convolution of the state is divided by the spectral norm of its flattened kernel, and blocks
blend with their input where Deep Thinking's add to it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.networks.convolutions import Conv, Convolutional, channels_last


class NormalisedConv(Conv):
    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__(dimensions, width, width)

    def kernel(self) -> Tensor:
        flat = self.weight.flatten(1).nan_to_num()  # A run that diverges must not raise in the SVD.
        norm: Tensor = torch.linalg.matrix_norm(flat, ord=2)
        return self.weight / norm


class GatedBlock(nn.Module):
    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        self.conv1 = NormalisedConv(dimensions, width)
        self.conv2 = NormalisedConv(dimensions, width)
        self.gate = nn.Parameter(torch.zeros(width))

    def forward(self, state: Tensor) -> Tensor:
        change = functional.elu(self.conv2(functional.elu(self.conv1(state))))
        return state.lerp(change, self.gate.sigmoid().to(state.dtype)[:, None, None])


class Lipschitz(Convolutional):
    replayable = False  # The SVD waits for the GPU.

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        dimensions, channels, width = self.dimensions, self.channels_in, settings.width

        def layer(channels_in: int, channels_out: int) -> list[nn.Module]:
            return [
                Conv(dimensions, channels_in, channels_out),
                nn.BatchNorm2d(channels_out),
                nn.ELU(),
            ]

        self.projection = nn.Sequential(*layer(channels, width))
        self.state = NormalisedConv(dimensions, width)
        self.input = Conv(dimensions, channels, width, bias=True) if settings.recall else None
        self.pairs = nn.ModuleList(
            nn.Sequential(GatedBlock(dimensions, width), GatedBlock(dimensions, width))
            for _ in range(settings.weight_sets)
        )
        first, second = settings.head_widths(dimensions)
        last = Conv(dimensions, second, self.channels_out, bias=True)
        self.head = nn.Sequential(*layer(width, first), *layer(first, second), last)

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        image = self.begin_pass(inputs)
        state = channels_last(self.projection(image))
        return state, channels_last(self.input(image)) if self.input else inputs

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        state = functional.elu(self.state(state, added=context if self.input else None))
        return self.through_blocks(state, done)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        parts = (self.state, self.input, self.pairs)
        return [weight for part in parts if part is not None for weight in part.parameters()]
