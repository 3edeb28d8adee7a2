"""The Tiny Recursive Model (Jolicoeur-Martineau 2025, arXiv 2510.04871).

One small net `f` refines a latent state `z` and an answer `y`, given the embedded input `x`. An
iteration is the paper's cycle:

    z = f(z + y + x), `cycles` times;  y = f(y + z);  logits = head(y)

All three are `[batch, positions, width]`. A grid goes row by row, after 16 extra positions.
"""

import math
from typing import Annotated, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.config.declaration import About, SettingError, inheritable
from dtcore.networks.attention import rotated
from dtcore.networks.base import Network
from dtcore.networks.fast_path_hook import has_fast_path
from dtcore.networks.problem_shape import ProblemShape
from dtcore.networks.transformer import HEADS, LAYERS
from dtcore.problems import problem_of

CYCLES = About("Updates of the latent state for each one of the answer.", ge=1, le=1000)
MIXER = About("What mixes the positions. An MLP takes only the size that it was trained on.")
DROPOUT = About("The share of each layer's change that is dropped in training.", ge=0, lt=1)
EXTRA_POSITIONS = 16


class State(NamedTuple):
    answer: Tensor
    """`y` at the input's positions, in their shape."""
    extra: Tensor
    """`y` at the extra positions. The halt head reads the first."""
    latent: Tensor


class SwiGLU(nn.Module):
    def __init__(self, features: int, multiple: int) -> None:
        super().__init__()
        inner = math.ceil(features * 8 / 3 / multiple) * multiple
        self.widen, self.narrow = _linear(features, 2 * inner), _linear(inner, features)

    def forward(self, h: Tensor) -> Tensor:
        gate, value = self.widen(h).chunk(2, dim=-1)
        out: Tensor = self.narrow(functional.silu(gate) * value)
        return out


class RotaryAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project, self.merge = _linear(width, 3 * width), _linear(width, width)

    @has_fast_path
    def forward(self, h: Tensor) -> Tensor:
        by_head = self.project(h).unflatten(2, (3 * self.heads, -1))
        queries_and_keys, values = by_head.split(2 * self.heads, dim=2)
        queries, keys = rotated(queries_and_keys, (h.shape[1],)).transpose(1, 2).chunk(2, dim=1)
        mixed = functional.scaled_dot_product_attention(queries, keys, values.transpose(1, 2))
        out: Tensor = self.merge(mixed.transpose(1, 2).flatten(2))
        return out


class Layer(nn.Module):
    """Mixes the positions, and then the channels, each as `rmsnorm(h + g(h))`."""

    def __init__(self, of_positions: nn.Module, of_channels: SwiGLU, dropout: float) -> None:
        super().__init__()
        self.of_positions, self.of_channels = of_positions, of_channels
        self.dropout = nn.Dropout(dropout)

    def forward(self, h: Tensor) -> Tensor:
        if isinstance(self.of_positions, SwiGLU):
            h = self._added(self.of_positions, h.mT).mT
        else:
            h = self._added(self.of_positions, h)
        return self._added(self.of_channels, h)

    def _added(self, change: nn.Module, h: Tensor) -> Tensor:
        return functional.rms_norm(h + self.dropout(change(h)), h.shape[-1:], eps=1e-5)


class TRM(Network):
    states_per_position = 2
    first_states: Tensor

    @inheritable
    def __init__(
        self,
        settings: Settings,
        cycles: Annotated[int, CYCLES] = 6,
        mixer: Annotated[Literal["attention", "mlp"], MIXER] = "attention",
        layers: Annotated[int, LAYERS] = 1,
        heads: Annotated[int, HEADS] = 4,
        dropout: Annotated[float, DROPOUT] = 0.0,
    ) -> None:
        super().__init__()
        self._shape, self._cycles, self._mixer = ProblemShape.of(settings), cycles, mixer
        width = settings.width
        if mixer == "attention" and width % (2 * heads):
            cause = f"is {width}. With {heads} heads, use a multiple of {2 * heads}."
            raise SettingError("width", cause)
        multiple = min(256, max(1, width // 2))  # The paper's 256 would dwarf a narrow net.

        def of_positions() -> nn.Module:
            if mixer == "attention":
                return RotaryAttention(width, heads)
            positions = problem_of(settings).positions(settings.train_data)
            return SwiGLU(EXTRA_POSITIONS + positions, multiple)

        embedding = nn.Embedding if self._shape.has_tokens else nn.Linear
        self.embed = embedding(self._shape.inputs, width)
        nn.init.normal_(self.embed.weight)
        self.first_position = nn.Parameter(torch.zeros(width))
        self.register_buffer("first_states", torch.randn(2, width))
        self.f = nn.Sequential(
            *(Layer(of_positions(), SwiGLU(width, multiple), dropout) for _ in range(layers))
        )
        self.head = _linear(width, self._shape.outputs)

    def start(self, inputs: Tensor) -> tuple[State, Tensor]:
        embedded = self.embed(inputs if self._shape.has_tokens else inputs.movedim(1, -1)).float()
        extra = functional.pad(self.first_position[None], (0, 0, 0, EXTRA_POSITIONS - 1))
        x = torch.cat([extra.expand(len(inputs), -1, -1), embedded.flatten(1, -2)], dim=1)
        y, z = (first.repeat(*x.shape[:2], 1) for first in self.first_states)
        return _state(y, z, embedded.shape), x

    def step(self, state: State, context: Tensor, done: int) -> State:
        y, z = torch.cat([state.extra, state.answer.flatten(1, -2)], dim=1), state.latent
        for _ in range(self._cycles):
            z = self.f(z + y + context)
        return _state(self.f(y + z), z, state.answer.shape)

    def read(self, state: State) -> Tensor:
        logits: Tensor = self.head(state.answer).float().movedim(-1, 1)
        return logits.flatten(2).mean(dim=2) if self._shape.one_label else logits

    def features(self, state: State, scored: Tensor | None) -> Tensor:
        return state.extra[:, 0]

    def by_position(self, state: State, scored: Tensor | None) -> tuple[Tensor, Tensor | None]:
        return super().by_position(state.answer.movedim(-1, 1), scored)

    def refuse_input(self, size: int, settings: Settings) -> str | None:
        problem = problem_of(settings)
        trained = problem.positions(settings.train_data)
        if self._mixer == "mlp" and problem.positions(size) != trained:
            return f"`mixer: mlp` takes only {trained:,} positions. Use `mixer: attention`."
        return None

    def recurrent_parameters(self) -> list[nn.Parameter]:
        return list(self.f.parameters())

    @classmethod
    def unused_settings(cls, settings: Settings) -> dict[str, str]:
        return {"heads": "under `mixer: mlp`"} if settings.mixer == "mlp" else {}


def _state(y: Tensor, z: Tensor, shape: torch.Size) -> State:
    return State(y[:, EXTRA_POSITIONS:].reshape(shape), y[:, :EXTRA_POSITIONS], z)


def _linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.normal_(layer.weight, std=inputs**-0.5)
    return layer
