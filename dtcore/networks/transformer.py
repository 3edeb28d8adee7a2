"""A looped transformer (Fan et al. 2024, arXiv 2409.15647), on a line or a grid.

An iteration is `h = norm(block(h + e))`, where `e` is the embedded input, and `h` begins as 0.
Without recall, `h` begins as `e`, which is not added again. The state has its channels last.
"""

from typing import Annotated, Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from dtcore.config import Settings
from dtcore.config.declaration import About, SettingError, inheritable
from dtcore.kernels import fused_block, is_plain
from dtcore.networks.attention import Reach, attend, rotated, turns
from dtcore.networks.base import Network, weight_sets
from dtcore.networks.convolutional import Recall
from dtcore.networks.ends import Ends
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
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, state: Tensor) -> Tensor:
        shape, flat = tuple(state.shape[1:-1]), state.flatten(1, -2)
        flat = flat + self.merge(self._attention(self.project(self.norm1(flat)), shape))
        changed: Tensor = flat + self.narrow(functional.gelu(self.widen(self.norm2(flat))))
        return changed.view(state.shape)

    def _attention(self, projected: Tensor, shape: tuple[int, ...]) -> Tensor:
        by_head = torch.unflatten(projected, 2, (3 * self.heads, -1))
        matched, values = torch.split(by_head, 2 * self.heads, dim=2)
        queries, keys = (
            (rotated(matched, shape) if self.rotary else matched).transpose(1, 2).chunk(2, 1)
        )
        mixed = attend(
            queries, keys, values.transpose(1, 2), Reach(shape, self.causal, self.window)
        )
        return mixed.transpose(1, 2).flatten(2)


class Block(nn.Sequential):
    """Layers and a closing norm. They run as one fast call, unless any has been changed."""

    def forward(self, state: Tensor) -> Tensor:
        *layers, norm = self
        first, modules = layers[0], [*(each for own in layers for each in own.children()), norm]
        kinds = [nn.LayerNorm, nn.Linear, nn.Linear] * 2 * len(layers) + [nn.LayerNorm]
        plain = len(kinds) == len(modules) and all(map(is_plain, modules, kinds))
        if plain and is_plain(first, Layer) and all(is_plain(each, Layer) for each in layers):
            shape, size = tuple(state.shape[1:-1]), state.shape[-1] // first.heads
            angles = turns(shape, size, state.device) if first.rotary else None
            weights: list[Any] = [w for each in modules for w in (each.weight, each.bias)]
            fast = fused_block(state, weights, first.heads, first.causal, first.window, angles)
            if fast is not None:
                return fast
        following: Tensor = super().forward(state)  # type: ignore[no-untyped-call]
        return following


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
        ends, width, rotary = Ends.of(settings), settings.width, positions == "rotary"
        if width % (multiple := heads * (2 * ends.dimensions if rotary else 1)):
            cause = f"is {width}. With {heads} heads and `positions: {positions}`,"
            raise SettingError("width", f"{cause} use a multiple of {multiple}.")

        def stack(count: int) -> list[nn.Module]:
            return [Layer(width, heads, causal, window, rotary) for _ in range(count)]

        self._ends, self._recall, self._causal = ends, recall, causal
        self.embed = (nn.Embedding if ends.has_tokens else nn.Linear)(ends.inputs, width)
        self.places = _learned_places(settings) if positions == "learned" else nn.ParameterList()
        self.prelude = nn.Sequential(*stack(prelude))
        self.blocks = nn.ModuleList(
            Block(*stack(layers), nn.LayerNorm(width)) for _ in range(weight_sets(settings))
        )
        self.coda = nn.Sequential(*stack(coda), *[nn.LayerNorm(width)] * bool(coda))
        self.head = nn.Linear(width, ends.outputs)

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        embedded = self.embed(inputs if self._ends.has_tokens else inputs.movedim(1, -1))
        for axis, table in enumerate(self.places, start=1):
            side = embedded.shape[axis]  # Places that training never had are 0.
            places = functional.pad(table, (0, 0, 0, side - len(table)))
            embedded = embedded + places.view(side, *[1] * (embedded.dim() - axis - 2), -1)
        embedded = self.prelude(embedded).float()
        if embedded.is_cpu:  # As `fused_block` has it in memory, so that no iteration moves it.
            embedded = embedded.transpose(0, -1).contiguous().transpose(0, -1)
        return torch.zeros_like(embedded) if self._recall else embedded, embedded

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        following: Tensor = self.blocks[self.stage(done)](
            state + context if self._recall else state
        )
        return following

    def stage(self, done: int) -> int:
        return min(done, len(self.blocks) - 1)

    def read(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(self.coda(state)).float().movedim(-1, 1)
        if not self._ends.one_label:
            return logits
        by_position = logits.flatten(2)  # Where attention is causal, only the last has seen all.
        return by_position[:, :, -1] if self._causal else by_position.mean(dim=2)

    def by_position(self, state: Tensor, scored: Tensor | None) -> tuple[Tensor, Tensor | None]:
        return super().by_position(tensors_of(state)[0].movedim(-1, 1), scored)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        return list(self.blocks.parameters())


def _learned_places(settings: Settings) -> nn.ParameterList:
    """A table for each axis, as long as that axis ever is in training."""
    problem = problem_of(settings)
    inputs = (problem.encode(problem.two_rows(size))[0] for size in settings.train_sizes)
    sides = map(max, zip(*map(problem.positions_in, inputs), strict=True))
    return nn.ParameterList(torch.randn(side, settings.width) for side in sides)
