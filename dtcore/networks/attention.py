"""Attention on a line or a grid: rotary positions, and a window whose cost is linear in the size.

Queries, keys and values are `[batch, heads, positions, channels]`. A grid goes row by row.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

ROTARY_BASE = 10_000
LEAST_TILE = {1: 12, 2: 4}
"""The least side of a tile of queries, on a line and a grid. Less makes too many tiny products."""


class Reach(NamedTuple):
    """Which positions a position attends to."""

    shape: tuple[int, ...]
    causal: bool
    window: int | None


def rotated(vectors: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Rotate each pair of channels by an angle in proportion to the position along one axis.

    `vectors` are `[batch, positions, heads, channels]`.
    """
    pairs = torch.view_as_complex(torch.unflatten(vectors.float(), -1, (-1, 2)))
    pairs = pairs * rotations(shape, vectors.shape[-1], vectors.device)[:, None]
    return torch.view_as_real(pairs).flatten(-2).to(vectors.dtype)


@lru_cache(maxsize=32)
def rotations(shape: tuple[int, ...], channels: int, device: torch.device) -> Tensor:
    """Return complex numbers `[positions, pairs]`. Each axis has an equal share of the pairs."""
    count = channels // 2 // len(shape)
    exponents = torch.arange(count, dtype=torch.float64, device="cpu") / count
    angles = (_coordinates(shape)[:, :, None] * ROTARY_BASE**-exponents).flatten(1)
    return torch.polar(torch.ones_like(angles), angles).to(device, torch.complex64)


def attend(queries: Tensor, keys: Tensor, values: Tensor, reach: Reach) -> Tensor:
    shape, causal, window = reach
    if window is None or window + 1 >= max(shape):
        return functional.scaled_dot_product_attention(queries, keys, values, is_causal=causal)
    tiles = _tiles(reach, queries.device)
    if tiles.keys.shape[0] == 1:
        return functional.scaled_dot_product_attention(queries, keys, values, tiles.mask[0])
    batch_and_heads = queries.shape[:2]
    queries = _tiled(queries, tiles.queries)
    keys, values = _tiled(keys, tiles.keys), _tiled(values, tiles.keys)
    mixed = functional.scaled_dot_product_attention(queries, keys, values, tiles.mask[None])
    return torch.unflatten(mixed.flatten(1, 2).index_select(1, tiles.order), 0, batch_and_heads)


def _tiled(vectors: Tensor, index: Tensor) -> Tensor:
    """Gather the vectors as `[batch * heads, tiles, count, channels]`."""
    return torch.unflatten(vectors.flatten(0, 1).index_select(1, index.flatten()), 1, index.shape)


class _Tiles(NamedTuple):
    """Each tile of queries attends to the tile's positions and a margin around them."""

    queries: Tensor
    keys: Tensor
    """Both are positions, `[tiles, count]`. Any beyond an edge is clamped to it, and masked."""
    mask: Tensor
    order: Tensor
    """Where each position is among all the tiles' queries."""


@lru_cache(maxsize=32)
def _tiles(reach: Reach, device: torch.device) -> _Tiles:
    shape, causal, window = reach.shape, reach.causal, reach.window or 0
    side = max(window, LEAST_TILE[len(shape)])
    key_sides = [side + 2 * window] * len(shape)
    if causal:
        key_sides[0] -= window
    if math.prod(shape) <= 2 * math.prod(key_sides):  # Tiles would save too little.
        queries = keys = _coordinates(shape)[None]
    else:
        corners = side * _coordinates(tuple(math.ceil(length / side) for length in shape))[:, None]
        queries = corners + _coordinates((side,) * len(shape))
        keys = corners + _coordinates(tuple(key_sides)) - window
    sides = torch.tensor(shape, device="cpu")

    def flat(coordinates: Tensor) -> Tensor:
        inside = coordinates.clamp(min=0).minimum(sides - 1)
        return inside[..., 0] * shape[1] + inside[..., 1] if len(shape) == 2 else inside[..., 0]

    offsets = queries.minimum(sides - 1)[:, :, None] - keys[:, None]
    mask = (offsets.abs() <= window).all(dim=3)
    mask &= ((keys >= 0) & (keys < sides)).all(dim=2)[:, None]
    if causal:
        mask &= flat(keys)[:, None] <= flat(queries)[:, :, None]
    inside = (queries < sides).all(dim=2).flatten().nonzero()[:, 0]
    order = inside[flat(queries).flatten()[inside].argsort()]
    return _Tiles(*(tensor.to(device) for tensor in (flat(queries), flat(keys), mask, order)))


def _coordinates(shape: tuple[int, ...]) -> Tensor:
    """Return the coordinates of every position, `[positions, axes]`."""
    axes = (torch.arange(side, device="cpu") for side in shape)
    return torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1).flatten(0, -2)
