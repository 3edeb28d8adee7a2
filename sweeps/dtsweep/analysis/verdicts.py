"""The rule that decides whether one cell is better than another.

A verdict must hold for other seeds and for other test examples. Seeds here often score all or
nothing, so neither t-test is safe alone. A comparison's p-value is the largest of these:

- Welch's and Student's pooled test's, over the seeds;
- the chance that seeds which were coin flips would give as large a t;
- McNemar's, over the examples;
- Welch's again, with the variance of the examples added to that of the seeds.

Every function also takes arrays, with an entry for each comparison.
"""

import statistics
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special  # `scipy.stats` takes a second longer to load.

from dtsweep.analysis import all_or_nothing
from dtsweep.store.scores import SIGNIFICANCE, Floats

Mask = NDArray[np.bool_]

MOST_SEEDS_NEEDED = 100
SEEDS_FOR_A_TIE = 5
"""If most of a cell's seeds score differently, this many all miss that under 5% of the time."""
UNSEEN_DISAGREEMENTS = 1.96**2
"""Two cells may disagree on examples that a small test lacks. As in Wilson's interval, this many
disagreements are added to the observed ones."""


class Spread(NamedTuple):
    """The mean, standard deviation and number of a cell's scores. With one seed, `sd` is NaN."""

    mean: Any
    sd: Any
    seeds: Any

    @classmethod
    def of(cls, scores: Collection[float]) -> "Spread":
        """Use exact arithmetic, so that equal scores have an `sd` of 0 and equal means tie."""
        sd = statistics.stdev(scores) if len(scores) > 1 else np.nan
        return cls(round(statistics.mean(map(float, scores)), 12), sd, len(scores))


class ExampleSpread(NamedTuple):
    """The variance of one cell's lead over a test's examples, and the number of examples."""

    variance: Any
    examples: Any


ALL_EXAMPLES = ExampleSpread(0.0, np.inf)
"""An infinite test, with which a verdict depends on the seeds alone."""


def p_value(one: Spread, other: Spread, examples: ExampleSpread = ALL_EXAMPLES) -> Floats:
    """Return the largest of the p-values above, or NaN unless each side has two seeds."""
    gap = np.abs(one.mean - other.mean)
    no_spread = (one.sd == 0) & (other.sd == 0)
    with np.errstate(all="ignore"):
        errors = _welch(one, other), _pooled(one, other), _welch(one, other, examples)
        welch, pooled, with_examples = (2 * special.stdtr(df, -gap / se) for se, df in errors)
        pooled_t = np.where(no_spread & (gap == 0), 0, gap / errors[1][0])
    t_tests = np.where(no_spread, 0, np.maximum(welch, pooled))
    by_seeds = np.maximum(t_tests, all_or_nothing.p_value(pooled_t, one.seeds, other.seeds))
    return np.asarray(np.maximum(by_seeds, np.fmax(with_examples, mcnemar_p_value(gap, examples))))


def mcnemar_p_value(lead: Any, examples: ExampleSpread) -> Floats:
    """Test a lead of 0 or more over the examples, with the correction for continuity."""
    with np.errstate(all="ignore"):
        mean_square = np.add(examples.variance, np.square(lead))
        one_example = np.minimum(1, mean_square / lead) / examples.examples
        z = (lead - one_example) / np.sqrt(mean_square / examples.examples)
    return np.where(z > 0, 2 * special.ndtr(-z), 1)


def is_tied(one: Spread, other: Spread, examples: ExampleSpread, margin: float) -> Mask:
    """Whether there are enough seeds, and the lead's interval lies within `margin` of 0."""
    widest = np.abs(one.mean - other.mean) + np.nan_to_num(half_interval(one, other, examples))
    enough = np.minimum(one.seeds, other.seeds) >= SEEDS_FOR_A_TIE
    return np.asarray(enough & (widest.round(12) <= margin))


def _welch(
    one: Spread, other: Spread, examples: ExampleSpread = ALL_EXAMPLES
) -> tuple[Floats, Floats]:
    """Return the standard error of the difference of the means, and its degrees of freedom."""
    count = examples.examples
    variances = [np.square(side.sd) / side.seeds for side in (one, other)]
    variances.append((examples.variance + UNSEEN_DISAGREEMENTS / count) / count)
    freedoms = one.seeds - 1, other.seeds - 1, np.maximum(1, count - 1)
    total = sum(variances)
    shares = (variance**2 / df for variance, df in zip(variances, freedoms, strict=True))
    return np.sqrt(total), np.asarray(total**2 / sum(shares))


def _pooled(one: Spread, other: Spread) -> tuple[Floats, Floats]:
    """Return the same as `_welch`, assuming that the two sides have equal variances."""
    freedom = one.seeds + other.seeds - 2
    variance = sum((side.seeds - 1) * np.square(side.sd) for side in (one, other)) / freedom
    return np.sqrt(variance * (1 / one.seeds + 1 / other.seeds)), freedom


def adjusted(p_values: Floats, looks: int = 1) -> Floats:
    """Apply Holm's correction along the first axis, times `looks`. NaN counts as a comparison."""
    order = np.argsort(p_values, axis=0)
    factors = np.arange(len(order), 0, -1).reshape(-1, *[1] * (order.ndim - 1))
    stepped = np.maximum.accumulate(np.take_along_axis(p_values, order, 0) * factors, axis=0)
    return np.asarray(looks * np.take_along_axis(stepped, order.argsort(axis=0), 0)).clip(max=1)


def is_decided(
    one: Spread, other: Spread, examples: ExampleSpread, looks: int, margin: float
) -> Mask:
    """Whether each comparison along the first axis is a win, a loss or a tie."""
    significant = adjusted(p_value(one, other, examples), looks) <= SIGNIFICANCE
    return np.asarray(significant | is_tied(one, other, examples, margin))


def seeds_needed(
    one: Spread, other: Spread, examples: ExampleSpread, looks: int, margin: float
) -> Floats:
    """Return the seeds per cell that would decide each comparison, or NaN if no count would."""
    counts = np.arange(2, MOST_SEEDS_NEEDED + 1)
    sides = [Spread(side.mean[:, None], side.sd[:, None], counts) for side in (one, other)]
    same_test = ExampleSpread(*(column[:, None] for column in examples))
    fewest = np.maximum(np.maximum(one.seeds, other.seeds), np.minimum(one.seeds, other.seeds) + 1)
    decides = is_decided(sides[0], sides[1], same_test, looks, margin)
    decides &= (counts >= fewest[:, None]) & ~np.isnan(one.sd + other.sd)[:, None]
    return np.where(decides.any(axis=1), counts[decides.argmax(axis=1)], np.nan)


def half_interval(one: Spread, other: Spread, examples: ExampleSpread) -> Floats:
    """Return half the width of Welch's 95% interval for the lead, over seeds and examples."""
    with np.errstate(all="ignore"):
        errors = _welch(one, other), _welch(one, other, examples)
    return np.asarray(np.fmax(*(special.stdtrit(df, 1 - SIGNIFICANCE / 2) * e for e, df in errors)))


def chance_of_missed_outcome(seeds: int) -> float:
    """Return a 95% upper bound on the chance of an outcome that none of these seeds had."""
    return float(1 - SIGNIFICANCE ** (1 / seeds))


def mean_interval(spread: Spread) -> tuple[float | None, float | None]:
    """Return Student's interval, clipped to [0, 1]. Seeds that all agree give no interval."""
    if not spread.sd > 0:
        return None, None
    margin = special.stdtrit(spread.seeds - 1, 1 - SIGNIFICANCE / 2) * spread.sd / spread.seeds**0.5
    return max(0.0, spread.mean - margin), min(1.0, spread.mean + margin)


def success_interval(successes: int, seeds: int) -> tuple[float, float]:
    """Return the Clopper-Pearson interval for the share of all seeds that would succeed."""
    failures, tail = seeds - successes, SIGNIFICANCE / 2
    low = special.betaincinv(successes, failures + 1, tail) if successes else 0.0
    return low, special.betainccinv(successes + 1, failures, tail) if failures else 1.0
