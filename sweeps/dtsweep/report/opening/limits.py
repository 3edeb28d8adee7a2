"""Sentences on what the headline does not cover."""

from collections.abc import Iterator

from dtsweep.analysis.comparisons import ComparisonSet
from dtsweep.analysis.headline import is_scored_on
from dtsweep.report.opening import overthinking
from dtsweep.report.opening.failures import LITTLE
from dtsweep.report.opening.phrases import name_of, within
from dtsweep.report.report_data import ReportData
from dtsweep.text.words import listing, percent


def of_headline(subject: ReportData, contest: ComparisonSet) -> Iterator[str]:
    if cut := [group for group in contest.groups if group.cut_short]:
        was = "was" if len(cut) == 1 else "were"
        capped = all(group.evaluation.most for group in cut)
        end = "at the cap of `iterations: auto`" if capped else "when the test ended"
        way_out = "" if capped else ", where `iterations: auto` would have gone on"
        yield f"{listing(list(map(name_of, cut)))} {was} still changing {end}{way_out}."
    allowed = [g for g in contest.groups if g.scored_on_seen and g.evaluation.repeats == "allowed"]
    if allowed:
        share = percent(max(group.seen or 0 for group in allowed))
        yield f"Runs were trained or chosen on up to {share} of this test's examples."
    yield from left_out(subject, contest)


def left_out(subject: ReportData, contest: ComparisonSet) -> Iterator[str]:
    """In a report of several sweeps, those that have no result on the headline."""
    present = {group.sweep for group in contest.ranking}
    names = [name for each in subject.sweeps if (name := subject.qualifier(each))]
    if absent := [name for name in names if name not in present]:
        test, has = contest.ranking[0].evaluation.name, "has" if len(absent) == 1 else "have"
        yield f"This leaves out {listing(absent, 12)}, which {has} no result on {test}."


def harder_test(subject: ReportData, contest: ComparisonSet) -> Iterator[str]:
    """Why the headline is not the hardest test."""
    if (hardest := subject.hardest) is contest:
        return
    best, worst = hardest.ranking[0], hardest.ranking[-1]
    if best.mean < LITTLE and not is_scored_on(hardest):
        yield too_hard(hardest)
        yield from overthinking.sentences(hardest.groups)
        return
    who = "The cells score" if best is not worst else f"Only {name_of(best)} has a result, of"
    span = " to ".join(dict.fromkeys(map(percent, (worst.mean, best.mean))))
    close = ", too close to tell apart" * (best is not worst)
    yield f"{who} {span} on {best.evaluation.name}{_limit(hardest)}{close}."


def too_hard(contest: ComparisonSet) -> str:
    best, so_far = contest.ranking[0], ", so far" * any(g.unfinished for g in contest.groups)
    where = f"on {best.evaluation.name}{_limit(contest)}"
    if not any(group.measured for group in contest.ranking):
        return f"Every run diverged{so_far}."
    if best.mean:
        return f"No cell scores over {percent(best.mean)} {where}{so_far}."
    return f"Nothing is solved {where}{so_far}."


def _limit(contest: ComparisonSet) -> str:
    return within(min((group.cut_at for group in contest.ranking if group.cut_at), default=None))
