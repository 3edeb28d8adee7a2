"""Which evaluation a sweep is judged by. It goes by sizes and means, and never by a p-value."""

import math
from collections.abc import Sequence

from dtsweep.analysis.comparisons import ComparisonSet


def hardest_first(contests: Sequence[ComparisonSet]) -> list[ComparisonSet]:
    """Those with results, by size within each problem. Otherwise they keep their order."""
    scored = [each for each in contests if each.ranking]
    tests = [each for each in scored if not each.ranking[0].evaluation.is_objective] or scored
    latest = max(map(_lateness, tests), default=0)
    tests = [each for each in tests if _lateness(each) == latest]
    problems = [each.ranking[0].evaluation.selection.problem for each in tests]

    def place(contest: ComparisonSet) -> tuple[int, float]:
        first = contest.ranking[0]
        return problems.index(first.evaluation.selection.problem), -first.size

    return sorted(tests, key=place)


def _lateness(contest: ComparisonSet) -> float:
    """Numbered epochs show the way to a run's result. Only the latest may stand in for that."""
    weights = contest.ranking[0].evaluation.checkpoint
    return weights if isinstance(weights, int) else math.inf


def headline(contests: Sequence[ComparisonSet]) -> ComparisonSet | None:
    """The hardest test that tells cells apart, or else the hardest on which any really scores."""
    ordered = hardest_first(contests)
    lucky = (each for each in ordered if each.ranking[0].mean)
    candidates = (*filter(tells_apart, ordered), *filter(is_scored_on, ordered), *lucky, *ordered)
    return next(iter(candidates), None)


def tells_apart(contest: ComparisonSet) -> bool:
    best, worst = contest.ranking[0], contest.ranking[-1]
    return beyond_luck(best.mean, worst.mean, best.examples, contest.margin)


def is_scored_on(contest: ComparisonSet) -> bool:
    best = contest.ranking[0]
    return beyond_luck(best.mean, 0, best.examples, contest.margin)


def beyond_luck(high: float, low: float, examples: int, least: float) -> bool:
    """Whether two accuracies differ by over `least`, and by more than a few examples' luck.

    That is two standard errors. `examples` is 0 where their count is not known.
    """
    middle = (high + low) / 2
    luck = 2 * math.sqrt(2 * middle * (1 - middle) / examples) if examples else 0
    return round(high - low, 12) > least and high - low >= luck
