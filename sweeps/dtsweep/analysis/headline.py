"""The headline is the test that a sweep is judged by. Sizes and means choose it, never p-values."""

import math
from collections.abc import Sequence

from dtsweep.analysis.comparisons import ComparisonSet


def headline(tests: Sequence[ComparisonSet]) -> ComparisonSet | None:
    """Choose the hardest test that tells cells apart, or else the hardest on which any scores."""
    ordered = hardest_first(tests)
    above_zero = (test for test in ordered if test.ranking[0].mean)
    preferred = (*filter(_tells_apart, ordered), *filter(any_scores, ordered), *above_zero)
    return next(iter(preferred or ordered), None)


def hardest_first(tests: Sequence[ComparisonSet]) -> list[ComparisonSet]:
    """Sort the tests that have results by size, within each problem.

    A search's objective counts only if there is no other test. A numbered epoch counts only if
    neither the best nor the last weights were tested, and then only the latest epoch does.
    """
    scored = [test for test in tests if test.ranking]
    scored = [test for test in scored if not test.ranking[0].evaluation.is_objective] or scored
    latest = max(map(_epoch_tested, scored), default=0)
    scored = [test for test in scored if _epoch_tested(test) == latest]
    problems = [test.ranking[0].evaluation.selection.problem for test in scored]

    def order(test: ComparisonSet) -> tuple[int, float]:
        best = test.ranking[0]
        return problems.index(best.evaluation.selection.problem), -best.size

    return sorted(scored, key=order)


def _epoch_tested(test: ComparisonSet) -> float:
    checkpoint = test.ranking[0].evaluation.checkpoint
    return checkpoint if isinstance(checkpoint, int) else math.inf


def _tells_apart(test: ComparisonSet) -> bool:
    best, worst = test.ranking[0], test.ranking[-1]
    return beyond_luck(best.mean, worst.mean, best.examples, test.margin)


def any_scores(test: ComparisonSet) -> bool:
    """Whether the best cell is clearly above 0."""
    return beyond_luck(test.ranking[0].mean, 0, test.ranking[0].examples, test.margin)


def beyond_luck(high: float, low: float, examples: int, margin: float) -> bool:
    """Whether two accuracies differ by over `margin`, and by two standard errors if known."""
    middle = (high + low) / 2
    luck = 2 * math.sqrt(2 * middle * (1 - middle) / examples) if examples else 0
    return round(high - low, 12) > margin and high - low >= luck
