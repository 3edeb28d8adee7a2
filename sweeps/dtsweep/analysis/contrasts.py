"""The interval and the p-value of a contrast, which is a weighted sum of some cells' means.

Each way of estimating a contrast's error fails somewhere, so the interval covers all of these, and
the p-value is the largest of theirs:

- Welch's, in which each cell has its own variance;
- Student's, with one variance for all cells, in case a cell's few seeds agreed by luck;
- the paired one, over each seed's own contrast, because cells share their seeds;
- Price and Bonett's (2004), for cells whose seeds score all or nothing. It adds two successes and
  two failures, shared among the cells, for the outcome that so few seeds may have missed.

Each includes the variance that comes from the choice of test examples.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from dtsweep.analysis.verdicts import UNSEEN_DISAGREEMENTS, ExampleSpread
from dtsweep.store.scores import SIGNIFICANCE, SOLVED, TIE_MARGIN, Floats

PARTIAL_SUCCESS = 0.7


class Contrast(NamedTuple):
    """All but the value are NaN unless two seeds are common to all cells."""

    value: Floats
    low: Floats
    high: Floats
    p_value: Floats


class _Estimate(NamedTuple):
    value: Floats
    variance: Floats
    freedom: Floats | float


def contrast(scores: Floats, weights: Floats, examples: ExampleSpread) -> Contrast:
    """`scores` is `[..., cells, seeds]`, with NaN for a seed that a cell lacks."""
    scores, weights = scores[..., weights != 0, :], weights[weights != 0]
    value = np.nanmean(scores, axis=-1) @ weights
    if (~np.isnan(weights @ scores)).sum(axis=-1).min() < 2:
        return Contrast(value, *[value * np.nan] * 3)

    of_examples = (examples.variance + UNSEEN_DISAGREEMENTS / examples.examples) / examples.examples
    lows, highs, p_values = [], [], []
    with np.errstate(all="ignore"):
        for estimate in _estimates(scores, weights):
            variance = estimate.variance + of_examples
            # The examples add a variance that is known, so they raise the degrees of freedom.
            freedom = np.fmin(1e6, estimate.freedom * (variance / estimate.variance) ** 2)
            half = special.stdtrit(freedom, 1 - SIGNIFICANCE / 2) * np.sqrt(variance)
            lows.append(estimate.value - half)
            highs.append(estimate.value + half)
            t = np.abs(estimate.value) / np.sqrt(variance)
            p_values.append(np.nan_to_num(2 * special.stdtr(freedom, -t), nan=1))
    least, most = weights[weights < 0].sum(), weights[weights > 0].sum()
    low, high = np.min(lows, axis=0).clip(least, most), np.max(highs, axis=0).clip(least, most)
    return Contrast(value, low, high, np.max(p_values, axis=0))


def _estimates(scores: Floats, weights: Floats) -> list[_Estimate]:
    seeds = (~np.isnan(scores)).sum(axis=-1)
    means, variances = np.nanmean(scores, axis=-1), np.nanvar(scores, axis=-1, ddof=1)
    value = means @ weights

    shares = weights**2 * variances / seeds
    welch = _Estimate(
        value, shares.sum(-1), shares.sum(-1) ** 2 / (shares**2 / (seeds - 1)).sum(-1)
    )

    freedom = (seeds - 1).sum(-1)
    one_variance = (variances * (seeds - 1)).sum(-1) / freedom
    student = _Estimate(value, one_variance * (weights**2 / seeds).sum(-1), freedom)

    by_seed = weights @ scores
    common = (~np.isnan(by_seed)).sum(axis=-1)
    paired = _Estimate(value, np.nanvar(by_seed, axis=-1, ddof=1) / common, common - 1)

    # Once any seed has been seen to fail, a cell need not be perfect for its next seed to fail.
    some_seed_failed = (scores <= TIE_MARGIN).any(axis=(-2, -1), keepdims=True)
    success = np.where(some_seed_failed, PARTIAL_SUCCESS, SOLVED)
    is_all_or_nothing = ~((scores > TIE_MARGIN) & (scores < success)).any(axis=-1)
    # A success that has not been seen would score as the best seed has, or else 100%.
    best = np.nanmax(scores, axis=(-2, -1))[..., None]
    prize = np.where(best > TIE_MARGIN, best, 1)
    added = 2 / len(weights)
    chances = (means / prize * seeds + added) / (seeds + 2 * added)
    of_coins = (weights * prize) ** 2 * chances * (1 - chances) / (seeds + 2 * added)
    price_bonett = _Estimate(
        np.where(is_all_or_nothing, prize * chances, means) @ weights,
        np.where(is_all_or_nothing, of_coins, shares).sum(-1),
        np.inf,
    )
    return [welch, student, paired, price_bonett]
