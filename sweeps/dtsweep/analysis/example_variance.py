"""How much one cell's lead over another varies from one test example to the next.

Both cells are tested on the same examples, so an example that is hard for both adds no variance.
"""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from dtsweep.analysis.groups import Group
from dtsweep.analysis.verdicts import ALL_EXAMPLES, ExampleSpread
from dtsweep.store.scores import Floats


def spread_of_lead(one: Group, other: Group) -> ExampleSpread:
    """Without each example's score, as after a test was shortened, assume the largest spread."""
    scores, other_scores = one.example_scores, other.example_scores
    if scores is not None and other_scores is not None and len(scores) == len(other_scores):
        leads = scores - other_scores
        leads = leads[~np.isnan(leads)]
        if len(leads):
            return ExampleSpread(float(leads.var()), len(leads))
    return largest_spread(one.scores, other.scores, min(one.examples, other.examples))


def spread_of_contrast(groups: Sequence[Group], weights: Floats) -> ExampleSpread:
    """Do the same for a weighted sum of several cells' scores."""
    weighted = [(weight, group) for weight, group in zip(weights, groups, strict=True) if weight]
    terms = [weight * g.example_scores for weight, g in weighted if g.example_scores is not None]
    if len(terms) == len(weighted) and len(set(map(len, terms))) == 1:
        sums = np.sum(terms, axis=0)
        if len(sums := sums[~np.isnan(sums)]):
            return ExampleSpread(float(sums.var()), len(sums))
    if not (count := min(group.examples for _, group in weighted)):
        return ALL_EXAMPLES
    deviation = sum(abs(weight) * _largest_deviation(group.scores) for weight, group in weighted)
    return ExampleSpread(deviation**2, count)


def largest_spread(one: Sequence[float], other: Sequence[float], count: int) -> ExampleSpread:
    """Return the spread if seeds with these accuracies disagreed on as many examples as possible.

    Imported runs have a `count` of 0, for unknown. They are judged by their seeds alone.
    """
    if not count:
        return ALL_EXAMPLES
    deviations = map(_largest_deviation, (one, other))
    total, lead = fmean(one) + fmean(other), fmean(one) - fmean(other)
    disagreeing = min(total, 2 - total)
    return ExampleSpread(max(0, min(sum(deviations) ** 2, disagreeing - lead**2)), count)


def _largest_deviation(scores: Sequence[float]) -> float:
    return fmean(math.sqrt(p * (1 - p)) for p in scores)
