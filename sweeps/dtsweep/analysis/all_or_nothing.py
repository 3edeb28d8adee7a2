"""How large a t statistic gets by chance where every seed scores all or nothing."""

from functools import lru_cache

import numpy as np
from scipy import special

from dtsweep.store.scores import Floats

RATES = np.sin(np.linspace(0, np.pi / 4, 101)[1:]) ** 2
"""The coin's rates that are tried, more closely near 0. Those above a half mirror these."""
MOST_SEEDS = 200
"""More than this change the chance too little to be worth their outcomes."""
ROUNDING = 1e-9


def chance_of(t: Floats, seeds: Floats, other_seeds: Floats) -> Floats:
    """The chance of a pooled t at least this large, at the coin's worst rate."""
    t, *counts = np.broadcast_arrays(t, seeds, other_seeds)
    fewer, more = np.sort(counts, axis=0).astype(int).clip(max=MOST_SEEDS)
    pairs, chances = fewer * (MOST_SEEDS + 1) + more, np.full(t.shape, np.nan)
    for pair in np.unique(pairs[known := ~np.isnan(t)]).tolist():
        sizes, tails = _tails(*divmod(pair, MOST_SEEDS + 1))
        own = known & (pairs == pair)
        chances[own] = tails[np.searchsorted(sizes, t[own] * (1 - ROUNDING))]
    return chances


@lru_cache(maxsize=256)
def _tails(one: int, other: int) -> tuple[Floats, Floats]:
    """The t of every outcome, from the least up, and the chance of one at least as large."""
    own, its = (each.ravel() for each in np.indices((one + 1, other + 1)))
    gap = np.abs(own / one - its / other)
    variance = (own * (1 - own / one) + its * (1 - its / other)) / (one + other - 2)
    with np.errstate(all="ignore"):
        sizes = np.where(gap > 0, gap / np.sqrt(variance * (1 / one + 1 / other)), 0)
    order = np.argsort(sizes)
    ways, heads = (special.comb(one, own) * special.comb(other, its))[order], (own + its)[order]
    counts, tails = np.arange(one + other + 1), np.zeros(len(order))
    for rate in RATES:
        each_way = rate**counts * (1 - rate) ** counts[::-1]
        tails = np.maximum(tails, (ways * each_way[heads])[::-1].cumsum()[::-1])
    return sizes[order], tails.clip(max=1)
