"""Sentences on how far the best cell goes beyond everything that had a part in making it."""

from collections.abc import Iterator, Sequence

from dtsweep.analysis.groups import Group
from dtsweep.report.figures import sizes
from dtsweep.report.opening.overthinking import overthinks
from dtsweep.report.opening.phrases import at_start, within
from dtsweep.report.problems import trained_on
from dtsweep.report.report_data import ReportData
from dtsweep.store.scores import SOLVED
from dtsweep.text.words import percent


def how_far(subject: ReportData, best: Group, baseline: Group | None, it: str) -> Iterator[str]:
    line, trained = sizes.line_through(subject, best), trained_on(best, subject)
    if len(line) < 2:
        if best.size > best.cell.settings.train_sizes[-1]:
            yield f"{at_start(it)} was trained on {trained}."
        return
    if (reached := sizes.reach(line)) is None:
        first, last = (
            f"{percent(each.mean)} on {each.evaluation.name}{within(each.cut_at)}"
            for each in (line[0], line[-1])
        )
        said = f"goes from {first} to {last}"
    else:
        solved = [group for group in line if group.size <= reached.size]
        said = f"solves {_share(solved)} up to {reached.evaluation.name}{_limit(line, reached)}"
        if baseline and len(other := sizes.line_through(subject, baseline)) > 1:
            said += _beside(other, reached)
    yield f"Trained on {trained}, {it} {said}."


def steps(subject: ReportData, best: Group, it: str) -> Iterator[str]:
    """Whether a net that stops by itself thinks longer on a larger input."""
    line = [g for g in sizes.line_through(subject, best) if g.measured and g.measured[0].steps]
    if len(line) > 1:
        ends = ((g.steps, g.evaluation.name) for g in (line[0], line[-1]))
        (few, small), (many, large) = ends
        yield f"{at_start(it)} takes {few:.1f} steps on {small}, and {many:.1f} on {large}."


def _share(solved: Sequence[Group]) -> str:
    """What was seen, with the number of examples, which may be too few to speak for others."""
    share = "all" if all(group.mean == 1 for group in solved) else f"{SOLVED:.0%} or more of"
    least, most = (extreme(group.examples for group in solved) for extreme in (min, max))
    if most == 1:
        return "the one example of each size"
    count = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    return f"{share} {count if least else 'the'} examples of each size"


def _beside(baseline: Sequence[Group], reached: Group) -> str:
    """The clause on the baseline, where it does not go as far."""
    if limit := sizes.reach(baseline):
        as_far = f"{limit.evaluation.name}{_limit(baseline, limit)}"
        return f", and the baseline only up to {as_far}" * (limit.size < reached.size)
    first = baseline[0]
    if first.fit is not None and first.fit < SOLVED:
        return f", while the baseline has only {percent(first.fit)} on its training size"
    where = f"{first.evaluation.name}{within(first.cut_at)}"
    if overthinks(first):
        fall = f"from {percent(first.peak)} to {percent(first.mean)}"
        return f", while the baseline overthinks even on {where}, {fall}"
    learns = "learns but " * (first.fit is not None)
    return f", while the baseline {learns}falls short even on {where}"


def _limit(line: Sequence[Group], reached: Group) -> str:
    """The reach depends on the length of the last test that is solved, and of the next one."""
    deciding = [group for group in line if group.size >= reached.size][:2]
    return within(max((group.cut_at for group in deciding if group.cut_at), default=None))
