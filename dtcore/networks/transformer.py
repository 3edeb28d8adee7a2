"""A looped transformer (Fan et al. 2024, arXiv 2409.15647), on a line or a grid.

An iteration is `h = norm(block(h + e))`, where `e` is the embedded input, and `h` begins as 0.
Without recall, `h` begins as `e`, which is not added again. The state has its channels last.
"""

from typing import Annotated, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.config.declaration import About, SettingError, inheritable
from dtcore.networks.attention import Reach, attend, rotated
from dtcore.networks.base import Network, weight_sets
from dtcore.networks.convolutional import Recall
from dtcore.networks.fast_path_hook import has_fast_path
from dtcore.networks.problem_shape import ProblemShape
from dtcore.networks.states import tensors_of
from dtcore.problems import problem_of

LAYERS = About("Transformer layers in an iteration.", ge=1, le=1000)
HEADS = About("Heads of attention, which share the width.", ge=1)
CAUSAL = About("Attend only to earlier positions. A grid's go row by row.")
WINDOW = About("How many positions back, or to each side, attention reaches. `null` is all.", ge=1)
POSITIONS = About("How the net is told where each position is.")
PRELUDE = About("Layers that run once, before the loop.", ge=0, le=1000)
CODA = About("Layers that run once, between the loop and the head.", ge=0, le=1000)


class Layer(nn.Module):
    """Attention and an MLP of twice the width, each after a layer norm and added to its input."""

    def __init__(self, width: int, heads: int, causal: bool, window: int | None, rotary: bool):
        super().__init__()
        self.heads, self.causal, self.window, self.rotary = heads, causal, window, rotary
        self.norm1 = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)  # To queries, keys and values.
        self.merge = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width)
        self.widen = nn.Linear(width, 2 * width)
        self.narrow = nn.Linear(2 * width, width)

    def forward(self, state: Tensor) -> Tensor:
        shape = tuple(state.shape[1:-1])
        h = state.flatten(1, -2)  # [batch, positions, width]
        h = h + self.merge(self._attention(self.project(self.norm1(h)), shape))
        out: Tensor = h + self.narrow(functional.gelu(self.widen(self.norm2(h))))
        return out.view(state.shape)

    def _attention(self, projected: Tensor, shape: tuple[int, ...]) -> Tensor:
        by_head = torch.unflatten(projected, 2, (3 * self.heads, -1))
        queries_and_keys, values = torch.split(by_head, 2 * self.heads, dim=2)
        if self.rotary:
            queries_and_keys = rotated(queries_and_keys, shape)
        queries, keys = queries_and_keys.transpose(1, 2).chunk(2, 1)
        reach = Reach(shape, self.causal, self.window)
        return attend(queries, keys, values.transpose(1, 2), reach).transpose(1, 2).flatten(2)


class Block(nn.Sequential):
    """What one iteration runs: some layers, and then a norm."""

    @has_fast_path
    def forward(self, state: Tensor) -> Tensor:
        for module in self:
            state = module(state)
        return state


class Transformer(Network):
    @inheritable
    def __init__(
        self,
        settings: Settings,
        recall: Recall = True,
        layers: Annotated[int, LAYERS] = 1,
        heads: Annotated[int, HEADS] = 4,
        causal: Annotated[bool, CAUSAL] = False,
        window: Annotated[int | None, WINDOW] = None,
        positions: Annotated[Literal["rotary", "none", "learned"], POSITIONS] = "rotary",
        prelude: Annotated[int, PRELUDE] = 0,
        coda: Annotated[int, CODA] = 0,
    ) -> None:
        super().__init__()
        self._problem_shape = shape = ProblemShape.of(settings)
        self._recall, self._causal = recall, causal
        width, rotary = settings.width, positions == "rotary"
        multiple = heads * 2 * shape.dimensions if rotary else heads
        if width % multiple:
            cause = f"is {width}. With {heads} heads and `positions: {positions}`,"
            raise SettingError("width", f"{cause} use a multiple of {multiple}.")

        def stack(count: int) -> list[nn.Module]:
            return [Layer(width, heads, causal, window, rotary) for _ in range(count)]

        self.embed = (nn.Embedding if shape.has_tokens else nn.Linear)(shape.inputs, width)
        self.places = _position_tables(settings) if positions == "learned" else nn.ParameterList()
        self.prelude = nn.Sequential(*stack(prelude))
        self.blocks = nn.ModuleList(
            Block(*stack(layers), nn.LayerNorm(width)) for _ in range(weight_sets(settings))
        )
        self.coda = nn.Sequential(*stack(coda), nn.LayerNorm(width)) if coda else nn.Sequential()
        self.head = nn.Linear(width, shape.outputs)

    @has_fast_path
    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        embedded = self.embed(inputs if self._problem_shape.has_tokens else inputs.movedim(1, -1))
        for axis, table in enumerate(self.places, start=1):
            side = embedded.shape[axis]  # Positions beyond those of training get zeros.
            padded = functional.pad(table, (0, 0, 0, side - len(table)))
            embedded = embedded + padded.view(side, *[1] * (embedded.dim() - axis - 2), -1)
        embedded = self.prelude(embedded).float()
        return torch.zeros_like(embedded) if self._recall else embedded, embedded

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        block = self.blocks[self.stage(done)]
        next_state: Tensor = block(state + context if self._recall else state)
        return next_state

    def stage(self, done: int) -> int:
        return min(done, len(self.blocks) - 1)

    def read(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(self.coda(state)).float().movedim(-1, 1)
        if not self._problem_shape.one_label:
            return logits
        by_position = logits.flatten(2)  # Where attention is causal, only the last has seen all.
        return by_position[:, :, -1] if self._causal else by_position.mean(dim=2)

    def by_position(self, state: Tensor, scored: Tensor | None) -> tuple[Tensor, Tensor | None]:
        return super().by_position(tensors_of(state)[0].movedim(-1, 1), scored)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        return list(self.blocks.parameters())


def _position_tables(settings: Settings) -> nn.ParameterList:
    """Make an embedding table for each axis, as long as that axis ever is in training."""
    problem = problem_of(settings)
    inputs = [problem.encode(problem.two_rows(size))[0] for size in settings.train_sizes]
    shapes = [problem.positions_in(batch) for batch in inputs]
    sides = [max(lengths) for lengths in zip(*shapes, strict=True)]
    return nn.ParameterList(torch.randn(side, settings.width) for side in sides)
