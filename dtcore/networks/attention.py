"""Attention on a line or a grid: rotary positions, and a window that costs no more than it sees.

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
"""By dimensions, the side of a tile of queries. Smaller ones make too many tiny products."""


class Reach(NamedTuple):
    """Which positions each one attends to."""

    shape: tuple[int, ...]
    causal: bool
    window: int | None


def rotated(vectors: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Turn each pair of channels by an angle in proportion to the position along one axis.

    `vectors` are `[batch, positions, heads, channels]`.
    """
    pairs = torch.view_as_complex(torch.unflatten(vectors.float(), -1, (-1, 2)))
    turned = pairs * turns(shape, vectors.shape[-1], vectors.device)[:, None]
    return torch.view_as_real(turned).flatten(-2).to(vectors.dtype)


@lru_cache(maxsize=32)
def turns(shape: tuple[int, ...], channels: int, device: torch.device) -> Tensor:
    """`[positions, pairs]`, as complex numbers. Each axis has an equal share of the pairs."""
    count = channels // 2 // len(shape)
    rates = ROTARY_BASE ** -(torch.arange(count, dtype=torch.float64, device="cpu") / count)
    angles = (_coordinates(shape)[:, :, None] * rates).flatten(1)
    return torch.polar(torch.ones_like(angles), angles).to(device, torch.complex64)


def attend(queries: Tensor, keys: Tensor, values: Tensor, reach: Reach) -> Tensor:
    shape, causal, window = reach
    if window is None or window + 1 >= max(shape):
        return functional.scaled_dot_product_attention(queries, keys, values, is_causal=causal)
    tiles = _tiles(reach, queries.device)
    if tiles.keys.shape[0] == 1:
        return functional.scaled_dot_product_attention(queries, keys, values, tiles.mask[0])
    queries, batch = _tiled(queries, tiles.queries), queries.shape[:2]
    keys, values = _tiled(keys, tiles.keys), _tiled(values, tiles.keys)
    mixed = functional.scaled_dot_product_attention(queries, keys, values, tiles.mask[None])
    return torch.unflatten(mixed.flatten(1, 2).index_select(1, tiles.back), 0, batch)


def _tiled(vectors: Tensor, places: Tensor) -> Tensor:
    """`[batch * heads, tiles, count, channels]`."""
    return torch.unflatten(vectors.flatten(0, 1).index_select(1, places.flatten()), 1, places.shape)


class _Tiles(NamedTuple):
    """Each tile of queries attends to its own positions and a margin around them."""

    queries: Tensor
    keys: Tensor
    """The positions, `[tiles, count]`. One past an edge is that of the edge, and is masked."""
    mask: Tensor
    back: Tensor
    """Where each position is among all the tiles' queries."""


@lru_cache(maxsize=32)
def _tiles(reach: Reach, device: torch.device) -> _Tiles:
    shape, causal, window = reach.shape, reach.causal, reach.window or 0
    side = max(window, LEAST_TILE[len(shape)])
    around = [side + window * (1 if causal and not axis else 2) for axis in range(len(shape))]
    sides = torch.tensor(shape, device="cpu")
    if math.prod(shape) <= 2 * math.prod(around):
        queries = keys = _coordinates(shape)[None]
    else:
        corners = side * _coordinates(tuple(-(-each // side) for each in shape))[:, None]
        queries, keys = (
            corners + _coordinates((side,) * len(shape)),
            corners + _coordinates(tuple(around)) - window,
        )

    def number(places: Tensor) -> Tensor:
        inside = places.clamp(min=0).minimum(sides - 1)
        return inside[..., 0] * shape[1] + inside[..., 1] if len(shape) == 2 else inside[..., 0]

    asking = queries.minimum(sides - 1)
    mask = ((asking[:, :, None] - keys[:, None]).abs() <= window).all(dim=3)
    mask &= ((keys >= 0) & (keys < sides)).all(dim=2)[:, None]
    if causal:
        mask &= number(keys)[:, None] <= number(queries)[:, :, None]
    real = (queries < sides).all(dim=2).flatten().nonzero()[:, 0]
    back = real[number(queries).flatten()[real].argsort()]
    return _Tiles(*(each.to(device) for each in (number(queries), number(keys), mask, back)))


def _coordinates(shape: tuple[int, ...]) -> Tensor:
    """`[positions, axes]`."""
    axes = (torch.arange(side, device="cpu") for side in shape)
    return torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1).flatten(0, -2)
