"""The tables of one evaluation."""

from collections.abc import Mapping, Sequence

from dtsweep.analysis.comparisons import Comparison, ComparisonSet
from dtsweep.analysis.groups import SUCCESS, Group, extra_statistics
from dtsweep.analysis.verdicts import SEEDS_FOR_A_TIE, mean_interval
from dtsweep.report.blocks import Entry, Table
from dtsweep.store.scores import SIGNIFICANCE, SOLVED
from dtsweep.text.words import counted, duration, p_text, percent, points

EXTRA_HEADINGS = {"steps": "Mean steps", "bits": "Bits per character"}


def score_table(name: str, groups: Sequence[Group], colours: Mapping[str, str]) -> Table:
    def seeds(group: Group) -> Entry:
        ended = len(group.scores)
        text = f"{ended} of {len(group.trials)}" if group.unfinished else str(ended)
        lost = group.count("diverged")
        return Entry(f"{text} ({lost} diverged)" if lost else text, ended)

    def span(group: Group) -> Entry:
        low, high = mean_interval(group.spread) if group.scores else (None, None)
        return (
            Entry()
            if low is None or high is None
            else Entry(f"{percent(low)} to {percent(high)}", low, high=high)
        )

    def time(seconds: float | None) -> Entry:
        return Entry() if seconds is None else Entry(duration(seconds), seconds)

    columns: dict[str, Sequence[Entry]] = {
        "Arm": _labels(groups, colours),
        "Seeds": [seeds(group) for group in groups],
        "Mean": _shares(groups, "mean"),
        "SD": [Entry() if g.sd is None else Entry(f"{100 * g.sd:.1f}", g.sd) for g in groups],
        "95% interval": [span(group) for group in groups],
        "Succeed": [Entry.number(g.successes if g.scores else None) for g in groups],
        "Solved at": [Entry.number(group.solved_at, "g") for group in groups],
        "Peak": _shares(groups, "peak"),
    }
    if len({span for group in groups for span in _lengths(group)}) > 1:
        columns["Iterations"] = [_span(_lengths(group)) for group in groups]
    if cut := any(group.cut_short for group in groups):
        columns["Cut short"] = [Entry.number(g.cut_short if g.measured else None) for g in groups]
    if seen := any(group.seen for group in groups):
        columns["Seen"] = [Entry.share(group.seen) for group in groups]
    for extra in extra_statistics(groups):
        columns[EXTRA_HEADINGS[extra]] = [Entry.number(getattr(g, extra), ".2f") for g in groups]
    if len({group.parameters for group in groups}) > 1:
        columns["Parameters"] = [Entry.number(group.parameters) for group in groups]
    columns["Training time"] = [time(group.train_seconds) for group in groups]
    measured = [(group, each) for group in groups for each in group.measured]
    lengths = _span([each.length for _, each in measured]).text
    counts = _span([g.evaluation.selection.count - each.left_out for g, each in measured])
    examples = f" on {counts.text} example{'s' * (counts.text != '1')}" * bool(counts.value)
    tested = f"Tested for {lengths} iteration{'s' * (lengths != '1')}{examples}. " * bool(measured)
    caption = (
        f"{tested}The mean, the standard deviation and the interval are over seeds, at the last "
        "iteration. A seed succeeds if it ends at "
        f"{SUCCESS:.0%} or more, and solves the test at the iteration from which it stays at "
        f"{SOLVED:.0%}. Peak is the mean of each seed's best. The time is that of one run."
    )
    caption += " Cut short counts the seeds that were still changing at the end." * cut
    caption += " Seen is the share of the examples that the runs were trained or chosen on." * seen
    caption += " Those were left out." * any(each.left_out for _, each in measured)
    return Table(f"Accuracy on {name}", columns, caption)


def _lengths(group: Group) -> list[int]:
    return [measured.length for measured in group.measured]


def _span(counts: Sequence[int]) -> Entry:
    """Their least and their most. It sorts by the most."""
    if not counts:
        return Entry()
    return Entry(" to ".join(f"{n:,}" for n in sorted({min(counts), max(counts)})), max(counts))


def comparison_table(name: str, contest: ComparisonSet, colours: Mapping[str, str]) -> Table:
    def span(row: Comparison) -> Entry:
        if row.lead_low is None or row.lead_high is None:
            return Entry()
        low, high = row.lead_low, row.lead_high
        return Entry(f"{points(low)} to {points(high)}", low, high=high)

    rows = contest.rows
    columns = {
        "Arm": _labels([row.group for row in rows], colours),
        "Against": [Entry(row.other.label) for row in rows],
        "Verdict": [Entry(row.verdict) for row in rows],
        "Lead": [Entry() if r.lead is None else Entry(points(r.lead), r.lead) for r in rows],
        "95% interval": [span(row) for row in rows],
        "Adjusted p": [
            Entry() if (p := r.p_adjusted) is None else Entry(p_text(p), p) for r in rows
        ],
        "Seeds needed": [Entry.number(row.seeds_needed) for row in rows],
    }
    if any(row.solved_verdict for row in rows):
        columns["Solves it"] = [Entry(row.solved_verdict or "") for row in rows]
    if any(row.note for row in rows):
        columns["Note"] = [Entry(row.note or "") for row in rows]
    judged = counted(sum(not row.obstacle for row in rows), "row")
    looks = f" and for {contest.looks} looks at the seeds" * (contest.looks > 1)
    examples = _span([side.examples for row in rows for side in row.sides])
    chosen = f"seeds and of the test's {examples.text} example{'s' * (examples.text != '1')}"
    caption = (
        f"The lead is the difference of the means, in points. Its interval and its p allow for the "
        f"choice of {chosen if examples.value else 'seeds alone'}. A winner needs a p of "
        f"{SIGNIFICANCE} or less, after a correction for {judged}{looks}. The interval is not "
        f"corrected. A tie has {SEEDS_FOR_A_TIE} seeds a side, and an interval within "
        f"{100 * contest.margin:g} points of 0."
        " The seeds needed would decide a row if its means and spreads held."
    )
    if any(row.shared_outcome for row in rows):
        caption += " Where both solve the test or neither does, other seeds may do otherwise."
    if any(row.speed for row in rows):
        caption += " Which solves it sooner goes by the work that each needs."
    return Table(f"Against the baseline on {name}", columns, caption, folded=len(rows) > 24)


def filter_table(name: str, groups: Sequence[Group], colours: Mapping[str, str]) -> Table:
    fitted = [group.fitted for group in groups]
    columns = {
        "Arm": _labels(groups, colours),
        "Runs": [Entry.number(len(group.scores)) for group in groups],
        "Kept": [Entry.number(len(group.scores)) for group in fitted],
        "Mean, all": _shares(groups, "mean"),
        "Mean, kept": _shares(fitted, "mean"),
        "Peak, all": _shares(groups, "peak"),
        "Peak, kept": _shares(fitted, "peak"),
    }
    title = f"With and without the papers' filter on {name}"
    return Table(title, columns, folded=len(groups) > 24)


def _labels(groups: Sequence[Group], colours: Mapping[str, str]) -> list[Entry]:
    return [Entry(group.label, colour=colours[group.label]) for group in groups]


def _shares(groups: Sequence[Group], statistic: str) -> list[Entry]:
    return [Entry.share(getattr(group, statistic) if group.scores else None) for group in groups]
