"""How large a t statistic gets by chance if every seed is a coin flip that scores 0 or 1."""

from functools import lru_cache

import numpy as np
from scipy import special

from dtsweep.store.scores import Floats

SUCCESS_CHANCES = np.sin(np.linspace(0, np.pi / 4, 101)[1:]) ** 2
"""The coin's biases that are tried, more densely near 0. Biases above a half mirror these."""
MOST_SEEDS = 200
"""More seeds than this hardly change the p-value, and have too many outcomes to list."""
ROUNDING = 1e-9


def p_value(t: Floats, seeds: Floats, other_seeds: Floats) -> Floats:
    """Return the chance of a pooled t at least this large, at the coin's worst bias."""
    t, *counts = np.broadcast_arrays(t, seeds, other_seeds)
    fewer, more = np.sort(counts, axis=0).astype(int).clip(max=MOST_SEEDS)
    pairs = fewer * (MOST_SEEDS + 1) + more  # One number for both counts.
    known = ~np.isnan(t)
    chances = np.full(t.shape, np.nan)
    for pair in np.unique(pairs[known]).tolist():
        possible_t, tails = _tails(*divmod(pair, MOST_SEEDS + 1))
        entries = known & (pairs == pair)
        chances[entries] = tails[np.searchsorted(possible_t, t[entries] * (1 - ROUNDING))]
    return chances


@lru_cache(maxsize=256)
def _tails(n_a: int, n_b: int) -> tuple[Floats, Floats]:
    """Return the sorted t of every outcome of n_a and n_b seeds, and the tail chance of each."""
    heads_a, heads_b = np.indices((n_a + 1, n_b + 1)).reshape(2, -1)
    gap = np.abs(heads_a / n_a - heads_b / n_b)
    variance = (heads_a * (1 - heads_a / n_a) + heads_b * (1 - heads_b / n_b)) / (n_a + n_b - 2)
    with np.errstate(all="ignore"):
        t = np.where(gap > 0, gap / np.sqrt(variance * (1 / n_a + 1 / n_b)), 0)
    order = np.argsort(t)
    ways = (special.comb(n_a, heads_a) * special.comb(n_b, heads_b))[order]
    heads = (heads_a + heads_b)[order]
    counts = np.arange(n_a + n_b + 1)
    tails = np.zeros(len(order))
    for chance in SUCCESS_CHANCES:
        chance_of_one_way = chance**counts * (1 - chance) ** counts[::-1]
        tails = np.maximum(tails, (ways * chance_of_one_way[heads])[::-1].cumsum()[::-1])
    return t[order], tails.clip(max=1)
