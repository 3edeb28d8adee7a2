"""Sentences that tell a net which did not learn from one which does not extrapolate."""

from collections.abc import Iterator, Sequence

from dtsweep.analysis.comparisons import Comparison, ComparisonSet
from dtsweep.analysis.groups import Group
from dtsweep.analysis.headline import any_scores
from dtsweep.report.opening import overthinking
from dtsweep.report.opening.phrases import name_of, so_far
from dtsweep.report.problems import problem_if_unchanged
from dtsweep.report.report_data import ReportData
from dtsweep.store.scores import SOLVED
from dtsweep.text.words import listing, percent

NEAR_CHANCE = 0.1
"""A net that is less than this above guessing has learned next to nothing."""


def is_too_hard(test: ComparisonSet) -> bool:
    return test.ranking[0].mean < NEAR_CHANCE and not any_scores(test)


def nothing_learned(report: ReportData) -> list[str]:
    """Return the whole opening if no run beats guessing on anything, and otherwise nothing."""
    groups = [group for panel in report.panels.values() for group in panel if group.measured]
    if not groups or not all(map(_did_not_learn, groups)):
        return []
    best = percent(max(map(_train_size_accuracy, groups)))
    return [
        f"The runs did not learn{so_far(groups)}: the best cell scores {best} on the size that it "
        "was trained on.",
        "So the tests say nothing of extrapolation, and more seeds would not help. Train for "
        "longer, or change the recipe.",
    ]


def why_nothing_is_solved(test: ComparisonSet) -> Iterator[str]:
    yield from _by_position(test.ranking)
    if overthought := list(overthinking.sentences(test.groups)):
        yield from overthought
    elif trained := [group for group in test.ranking if group.train_size_accuracy is not None]:
        best = max(trained, key=_train_size_accuracy)
        who = name_of(best) if len(test.groups) > 1 else "The net"
        score = f"{percent(_train_size_accuracy(best))} on the size that it was trained on"
        if _train_size_accuracy(best) < SOLVED:
            yield f"{who} has learned only in part, with {score}."
        elif any(group.cut_short for group in test.ranking):
            yield f"{who} has learned, with {score}."
        else:
            yield f"{who} has learned, with {score}, but does not extrapolate."


def rivals_that_did_not_learn(comparisons: Sequence[Comparison]) -> Iterator[str]:
    rivals = [row.other for row in comparisons if row.other.measured and _did_not_learn(row.other)]
    if rivals:
        names = listing(list(map(name_of, rivals)))
        best = percent(max(map(_train_size_accuracy, rivals)))
        score = f"at most {best}" if len(rivals) > 1 else best
        yield f"{names} did not learn, with {score} on the training size."


def _by_position(groups: Sequence[Group]) -> Iterator[str]:
    """Compare accuracy by position, in which cells that solve nothing may still differ."""
    shares = sorted((g.position_accuracy, name_of(g)) for g in groups if g.position_accuracy)
    if shares and percent(shares[0][0]) != percent(shares[-1][0]):
        (least, worst), (most, best) = shares[0], shares[-1]
        yield f"{best} has {percent(most)} of positions right, and {worst} {percent(least)}."


def _train_size_accuracy(group: Group) -> float:
    return group.train_size_accuracy or 0


def _did_not_learn(group: Group) -> bool:
    """The test must have failed too, as a net may only need more iterations than training gave."""
    if group.train_size_accuracy is None:
        return False
    best = max(group.train_size_accuracy, group.peak, *group.scores)
    return best < NEAR_CHANCE + _chance_accuracy(group)


def _chance_accuracy(group: Group) -> float:
    """Return the accuracy of guessing. It is taken as 0 unless an answer has one position."""
    problem = problem_if_unchanged(group.cell)
    if problem is None or problem.positions(group.cell.settings.train_data) > 1:
        return 0
    return 1 / problem.classes
