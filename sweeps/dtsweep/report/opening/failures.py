"""Sentences that tell a net which did not learn from one which does not extrapolate."""

from collections.abc import Iterator, Sequence

from dtsweep.analysis.comparisons import Comparison, ComparisonSet
from dtsweep.analysis.groups import Group
from dtsweep.report.opening import overthinking
from dtsweep.report.opening.phrases import name_of
from dtsweep.report.problems import problem_as_it_was
from dtsweep.report.report_data import ReportData
from dtsweep.store.scores import SOLVED
from dtsweep.text.words import listing, percent

LITTLE = 0.1
"""A net that is less than this above guessing has learned next to nothing."""


def nothing_learned(subject: ReportData) -> list[str]:
    """All that there is to say, if no run does better than guessing on anything."""
    groups = [group for panel in subject.panels.values() for group in panel if group.measured]
    if not groups or not all(map(_failed, groups)):
        return []
    best, so_far = max(group.fit or 0 for group in groups), any(g.unfinished for g in groups)
    return [
        f"The runs did not learn{', so far' * so_far}: the best cell scores {percent(best)} on the "
        "size that it was trained on.",
        "So the tests say nothing of extrapolation, and more seeds would not help. Train for "
        "longer, or change the recipe.",
    ]


def why_nothing_is_solved(contest: ComparisonSet) -> Iterator[str]:
    yield from _by_position(contest.ranking)
    if falls := list(overthinking.sentences(contest.groups)):
        yield from falls
        return
    known = [group for group in contest.ranking if group.fit is not None]
    if best := max(known, key=lambda group: group.fit or 0, default=None):
        who = name_of(best) if len(contest.groups) > 1 else "The net"
        fit = f"{percent(best.fit or 0)} on the size that it was trained on"
        if (best.fit or 0) < SOLVED:
            yield f"{who} has learned only in part, with {fit}."
        elif any(group.cut_short for group in contest.ranking):
            yield f"{who} has learned, with {fit}."
        else:
            yield f"{who} has learned, with {fit}, but does not extrapolate."


def _by_position(groups: Sequence[Group]) -> Iterator[str]:
    """Cells that solve nothing may still differ in how near they come."""
    shares = sorted((g.position_accuracy, name_of(g)) for g in groups if g.position_accuracy)
    if shares and percent(shares[0][0]) != percent(shares[-1][0]):
        (least, worst), (most, best) = shares[0], shares[-1]
        yield f"{best} has {percent(most)} of positions right, and {worst} {percent(least)}."


def failed_rivals(compared: Sequence[Comparison]) -> Iterator[str]:
    if failed := [row.other for row in compared if row.other.measured and _failed(row.other)]:
        fit = percent(max(group.fit or 0 for group in failed))
        names, most = listing(list(map(name_of, failed))), "at most " * (len(failed) > 1)
        yield f"{names} did not learn, with {most}{fit} on the training size."


def _failed(group: Group) -> bool:
    """A net may need more iterations than training gave it, so its test must have failed too."""
    floor = LITTLE + _guessing(group)
    return group.fit is not None and group.fit < floor and max(*group.scores, group.peak) < floor


def _guessing(group: Group) -> float:
    """The accuracy of a guess, which counts only where an answer has very few positions."""
    problem = problem_as_it_was(group.cell)
    if problem is None or problem.positions(group.cell.settings.train_data) > 1:
        return 0
    return 1 / problem.classes
