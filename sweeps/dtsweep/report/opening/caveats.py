"""Sentences on what the headline result does not cover."""

from collections.abc import Iterator

from dtsweep.analysis.comparisons import ComparisonSet
from dtsweep.report.opening import overthinking
from dtsweep.report.opening.failures import is_too_hard
from dtsweep.report.opening.phrases import name_of, score_range, so_far, within
from dtsweep.report.report_data import ReportData
from dtsweep.text.words import listing, percent


def of_headline(report: ReportData, test: ComparisonSet) -> Iterator[str]:
    if cut := [group for group in test.groups if group.cut_short]:
        who = f"{listing(list(map(name_of, cut)))} {'was' if len(cut) == 1 else 'were'}"
        if len(cut) == len(test.groups) > 2:
            who = "Every cell was"
        if all(group.evaluation.most for group in cut):
            when = "at the cap of `iterations: auto`"
        else:
            when = "when the test ended, where `iterations: auto` would have gone on"
        yield f"{who} still changing {when}."
    allowed = [g for g in test.groups if g.scored_on_seen and g.evaluation.repeats == "allowed"]
    if allowed:
        share = percent(max(group.seen or 0 for group in allowed))
        yield f"Runs were trained or chosen on up to {share} of this test's examples."
    yield from sweeps_left_out(report, test)


def sweeps_left_out(report: ReportData, test: ComparisonSet) -> Iterator[str]:
    """In a report of several sweeps, name the sweeps that have no result on this test."""
    present = {group.sweep for group in test.ranking}
    if absent := [n for n in map(report.label_prefix, report.sweeps) if n and n not in present]:
        has = "has" if len(absent) == 1 else "have"
        name = test.ranking[0].evaluation.name
        yield f"This leaves out {listing(absent, 12)}, which {has} no result on {name}."


def harder_test(report: ReportData, headline: ComparisonSet) -> Iterator[str]:
    """Explain why the hardest test is not the headline."""
    if (hardest := report.hardest) is headline:
        return
    best, worst = hardest.ranking[0], hardest.ranking[-1]
    scores = f"{score_range(worst.mean, best.mean)} {_on(hardest)}"
    if is_too_hard(hardest):
        yield too_hard(hardest)
        yield from overthinking.sentences(hardest.groups)
    elif best is worst:
        yield f"Only {name_of(best)} has a result, of {scores}."
    else:
        yield f"The cells score {scores}, too close to tell apart."


def too_hard(test: ComparisonSet) -> str:
    if not any(group.measured for group in test.ranking):
        return f"Every run diverged{so_far(test.groups)}."
    if best := test.ranking[0].mean:
        return f"No cell scores over {percent(best)} {_on(test)}{so_far(test.groups)}."
    return f"Nothing is solved {_on(test)}{so_far(test.groups)}."


def _on(test: ComparisonSet) -> str:
    cut_at = min((group.cut_at for group in test.ranking if group.cut_at), default=None)
    return f"on {test.ranking[0].evaluation.name}{within(cut_at)}"
