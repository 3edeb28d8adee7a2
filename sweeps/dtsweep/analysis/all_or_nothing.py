"""How large a t statistic gets by chance if every seed is a coin flip that scores 0 or 1."""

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
        entries = known & (pairs == pair)
        chances[entries] = _tails(t[entries] * (1 - ROUNDING), *divmod(pair, MOST_SEEDS + 1))
    return chances


def _tails(least_t: Floats, n_a: int, n_b: int) -> Floats:
    """Return the chance that n_a and n_b seeds give at least each of these values of t."""
    heads_a, heads_b = np.indices((n_a + 1, n_b + 1)).reshape(2, -1)
    gap = np.abs(heads_a / n_a - heads_b / n_b)
    variance = (heads_a * (1 - heads_a / n_a) + heads_b * (1 - heads_b / n_b)) / (n_a + n_b - 2)
    with np.errstate(all="ignore"):
        t = np.where(gap > 0, gap / np.sqrt(variance * (1 / n_a + 1 / n_b)), 0)
    cuts, cut_of = np.unique(least_t, return_inverse=True)
    ways = np.outer(*(special.comb(n, np.arange(n + 1)) for n in (n_a, n_b))).ravel()

    # Count the ways to pass each cut, for each total number of heads.
    by_cuts_passed = np.zeros((len(cuts) + 1, n_a + n_b + 1))
    np.add.at(by_cuts_passed, (np.searchsorted(cuts, t, "right"), heads_a + heads_b), ways)
    ways_to_pass = by_cuts_passed[:0:-1].cumsum(axis=0)[::-1]

    heads = np.arange(n_a + n_b + 1)[:, None]
    chance_of_one_way = SUCCESS_CHANCES**heads * (1 - SUCCESS_CHANCES) ** heads[::-1]
    return np.asarray((ways_to_pass @ chance_of_one_way).max(axis=1).clip(max=1)[cut_of])
