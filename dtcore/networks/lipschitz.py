"""A net in the style of DT-L (Bear et al. 2024, arXiv 2410.23451), which is made to converge.

Every convolution of the state is divided by the spectral norm of its flattened kernel, and blocks
blend with their input where Deep Thinking's add to it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.networks.convolutions import Convolutional, channels_last, conv, head_widths
from dtcore.problems import PROBLEMS


class NormalisedConv(nn.Module):
    """Call `normalise` once before each forward pass of the net."""

    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        plain = conv(dimensions, width, width)
        self.weight, self.padding = plain.weight, plain.padding

    def normalise(self) -> None:
        flat = self.weight.flatten(1).nan_to_num()  # A run that diverges must not raise in the SVD.
        self.kernel = self.weight / torch.linalg.matrix_norm(flat, ord=2)

    def forward(self, state: Tensor) -> Tensor:
        return functional.conv2d(state, self.kernel, padding=self.padding)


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
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        problem, width = PROBLEMS[settings.problem], settings.width
        self.dimensions = dimensions = problem.dimensions

        def layer(channels_in: int, channels_out: int) -> list[nn.Module]:
            return [
                conv(dimensions, channels_in, channels_out),
                nn.BatchNorm2d(channels_out),
                nn.ELU(),
            ]

        self.projection = nn.Sequential(*layer(problem.channels, width))
        self.state = NormalisedConv(dimensions, width)
        self.input = (
            conv(dimensions, problem.channels, width, bias=True) if settings.recall else None
        )
        self.pairs = nn.ModuleList(
            nn.Sequential(GatedBlock(dimensions, width), GatedBlock(dimensions, width))
            for _ in range(settings.weight_sets)
        )
        first, second = head_widths(dimensions, width)
        last = conv(dimensions, second, 2, bias=True)
        self.head = nn.Sequential(*layer(width, first), *layer(first, second), last)

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        for module in self.modules():
            if isinstance(module, NormalisedConv):
                module.normalise()
        image = self.as_image(inputs)
        state = channels_last(self.projection(image))
        return state, channels_last(self.input(image)) if self.input else inputs

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        state = functional.elu(self.state(state) + context if self.input else self.state(state))
        return self.through_blocks(state, done)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        parts = (self.state, self.input, self.pairs)
        return [weight for part in parts if part is not None for weight in part.parameters()]
