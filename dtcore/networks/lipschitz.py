"""A net in the style of DT-L (Bear et al. 2024, arXiv 2410.23451), which is made to converge.

Every convolution of the state is divided by the spectral norm of its flattened kernel, and blocks
blend with their input where Deep Thinking's add to it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.config.declaration import SettingError, inheritable
from dtcore.kernels import Conv, channels_last
from dtcore.networks.base import weight_sets
from dtcore.networks.convolutional import Blocks, Convolutional, Recall

SQUARINGS = 20
"""However near the top singular values are, the error is then that of float32."""


class NormalisedConv(Conv):
    def kernel(self) -> Tensor:
        flat = self.weight.flatten(1).nan_to_num()  # A run that diverges must not raise in the SVD.
        norm: Tensor = norm_by_squaring(flat) if flat.is_cuda else torch.linalg.matrix_norm(flat, 2)
        return self.weight / norm


def norm_by_squaring(matrix: Tensor) -> Tensor:
    """The spectral norm without a decomposition, for which a GPU would have to be waited on.

    A high power of the Gram matrix, with a trace of 1, projects on its top eigenvector.
    """
    with torch.autocast(matrix.device.type, enabled=False):
        gram = matrix @ matrix.T
        power = gram.detach() / gram.detach().diagonal().sum()
        for _ in range(SQUARINGS):
            power = power @ power
            power = power / power.diagonal().sum()
        return (power * gram).sum().sqrt()


class GatedBlock(nn.Module):
    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = (NormalisedConv(dimensions, width, width) for _ in range(2))
        self.gate = nn.Parameter(torch.zeros(width))

    def forward(self, state: Tensor) -> Tensor:
        change = functional.elu(self.conv2(functional.elu(self.conv1(state))))
        return state.lerp(change, self.gate.sigmoid().to(state.dtype)[:, None, None])


class Lipschitz(Convolutional):
    replayable = False  # A replay starts twice, which batch norm would count.

    @inheritable
    def __init__(self, settings: Settings, recall: Recall = True, blocks: Blocks = 2) -> None:
        super().__init__(settings)
        axes, (width, first, second, logits) = self.dimensions, self._head_widths
        if settings.batch_size * self._patches(settings.train_sizes[0], settings) == 1:
            cause = "is 1, which with a single patch leaves batch norm nothing to average."
            raise SettingError("batch_size", f"{cause} Use 2 or more.")

        def normed(inputs: int, outputs: int) -> list[nn.Module]:
            return [Conv(axes, inputs, outputs), nn.BatchNorm2d(outputs), nn.ELU()]

        self.projection = nn.Sequential(*normed(self._inputs, width))
        self.state = NormalisedConv(axes, width, width)
        self.input = Conv(axes, self._inputs, width, bias=True) if recall else None
        self.pairs = nn.ModuleList(
            nn.Sequential(*(GatedBlock(axes, width) for _ in range(blocks)))
            for _ in range(weight_sets(settings))
        )
        last = Conv(axes, second, logits, bias=True)
        self.head = nn.Sequential(*normed(width, first), *normed(first, second), last)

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
