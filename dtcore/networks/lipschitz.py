"""A net in the style of DT-L (Bear et al. 2024, arXiv 2410.23451), which is made to converge.

Every convolution of the state is divided by the spectral norm of its flattened kernel, and blocks
blend with their input where Deep Thinking's add to it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.kernels.convolution import Conv, channels_last
from dtcore.methods import method_of
from dtcore.models import model_of
from dtcore.models.base import Layer
from dtcore.networks.convolutional import Convolutional, conv


class NormalisedConv(Conv):
    def __init__(self, layer: Layer) -> None:
        super().__init__(layer.dimensions, layer.inputs, layer.outputs)

    def kernel(self) -> Tensor:
        flat = self.weight.flatten(1).nan_to_num()  # A run that diverges must not raise in the SVD.
        norm: Tensor = torch.linalg.matrix_norm(flat, ord=2)
        return self.weight / norm


class GatedBlock(nn.Module):
    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.conv1, self.conv2 = NormalisedConv(layer), NormalisedConv(layer)
        self.gate = nn.Parameter(torch.zeros(layer.outputs))

    def forward(self, state: Tensor) -> Tensor:
        change = functional.elu(self.conv2(functional.elu(self.conv1(state))))
        return state.lerp(change, self.gate.sigmoid().to(state.dtype)[:, None, None])


class Lipschitz(Convolutional):
    replayable = False  # The SVD waits for the GPU.

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        layers = model_of(settings).layers(settings)

        def normed(name: str) -> list[nn.Module]:
            return [conv(layers[name]), nn.BatchNorm2d(layers[name].outputs), nn.ELU()]

        block = layers["block"]
        self.projection = nn.Sequential(*normed("projection"))
        self.state = NormalisedConv(layers["recall_state"])
        self.input = conv(layers["recall_input"], bias=True) if settings.recall else None
        self.pairs = nn.ModuleList(
            nn.Sequential(*(GatedBlock(block) for _ in range(block.repeats // 2)))
            for _ in range(method_of(settings).weight_sets)
        )
        last = conv(layers["logits"], bias=True)
        self.head = nn.Sequential(*normed("head_1"), *normed("head_2"), last)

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
