"""The tables of one test: its scores, its comparisons, and the effect of the papers' filter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from dtsweep.analysis.comparisons import Comparison, ComparisonSet
from dtsweep.analysis.effects import Effects
from dtsweep.analysis.groups import SUCCESS, Group, extra_statistics
from dtsweep.analysis.latex import TEXT_WIDTH
from dtsweep.analysis.results_latex import results_as_latex
from dtsweep.analysis.results_table import ResultsTable, mean_text
from dtsweep.analysis.verdicts import SEEDS_FOR_A_TIE, mean_interval
from dtsweep.report.blocks import Entry, Table
from dtsweep.report.report_data import ReportData
from dtsweep.store.scores import SIGNIFICANCE, SOLVED
from dtsweep.text.words import counted, duration, p_text, percent, points

EXTRA_HEADINGS = {"steps": "Mean steps", "bits": "Bits per character"}


def score_table(name: str, groups: Sequence[Group], colours: Mapping[str, str]) -> Table:
    columns = {
        "Arm": _labels(groups, colours),
        "Seeds": [_seeds(group) for group in groups],
        "Mean": [Entry(mean_text(g), g.mean) if g.scores else Entry() for g in groups],
        "SD": [_entry(g.sd if g.measured else None, lambda sd: f"{100 * sd:.1f}") for g in groups],
        "95% interval": [
            _interval(*mean_interval(g.spread), percent) if g.scores else Entry() for g in groups
        ],
        "Succeed": [Entry.number(g.successes if g.scores else None) for g in groups],
        "Solved at": [Entry.number(group.solved_at, "g") for group in groups],
        "Peak": _percents(groups, "peak"),
    }
    results = [(group, result) for group in groups for result in group.measured]
    lengths = [result.length for _, result in results]
    counts = [group.evaluation.selection.count - result.left_out for group, result in results]
    caption = (
        "The mean, the standard deviation and the interval are over seeds, at the last iteration. "
        f"A seed succeeds if it ends at {SUCCESS:.0%} or more, and solves the test at the "
        f"iteration from which it stays at {SOLVED:.0%}. Peak is the mean of each seed's best. "
        "The time is that of one run."
    )
    if results:
        examples = f" on {_counted_range(counts, 'example')}" if any(counts) else ""
        caption = f"Tested for {_counted_range(lengths, 'iteration')}{examples}. {caption}"
    if len(set(lengths)) > 1:
        columns["Iterations"] = [_range([r.length for r in group.measured]) for group in groups]
    if any(group.cut_short for group in groups):
        columns["Cut short"] = [Entry.number(g.cut_short if g.measured else None) for g in groups]
        caption += " Cut short counts the seeds that were still changing at the end."
    if any(group.seen for group in groups):
        columns["Seen"] = [Entry.share(group.seen) for group in groups]
        caption += " Seen is the share of the examples that the runs were trained or chosen on."
    if any(result.left_out for _, result in results):
        caption += " Those were left out."
    for extra in extra_statistics(groups):
        columns[EXTRA_HEADINGS[extra]] = [Entry.number(getattr(g, extra), ".2f") for g in groups]
    if len({group.parameters for group in groups}) > 1:
        columns["Parameters"] = [Entry.number(group.parameters) for group in groups]
    columns["Training time"] = [_entry(group.train_seconds, duration) for group in groups]
    return Table(f"Accuracy on {name}", columns, caption, headline="Mean")


def comparison_table(name: str, test: ComparisonSet, colours: Mapping[str, str]) -> Table:
    rows = test.rows
    columns = {
        "Arm": _labels([row.group for row in rows], colours),
        "Against": [Entry(row.other.label) for row in rows],
        "Verdict": [Entry(verdict_text(row)) for row in rows],
        "Lead": [_entry(row.lead, points) for row in rows],
        "95% interval": [_interval(row.lead_low, row.lead_high, points) for row in rows],
        "Adjusted p": [_entry(row.p_adjusted, p_text) for row in rows],
        "Seeds needed": [Entry.number(row.seeds_needed) for row in rows],
    }
    if any(row.solved_verdict for row in rows):
        columns["Solves it"] = [Entry(row.solved_verdict or "") for row in rows]
    if any(row.note for row in rows):
        columns["Note"] = [Entry(row.note or "") for row in rows]
    corrected_for = counted(sum(not row.why_incomparable for row in rows), "row")
    if test.looks > 1:
        corrected_for += f" and for {test.looks} looks at the seeds"
    sampled = "seeds alone"
    if any(examples := [side.examples for row in rows for side in row.sides]):
        sampled = f"seeds and of the test's {_counted_range(examples, 'example')}"
    caption = (
        "The lead is the difference of the means, in points. Its interval and its p allow for the "
        f"choice of {sampled}. A winner needs a p of {SIGNIFICANCE} or less, after a correction "
        f"for {corrected_for}. The interval is not corrected. A tie has {SEEDS_FOR_A_TIE} seeds a "
        f"side, and an interval within {100 * test.margin:g} points of 0. The seeds needed would "
        "decide a row if its means and spreads held."
    )
    if any(row.shared_outcome for row in rows):
        caption += " Where both solve the test or neither does, other seeds may do otherwise."
    if any(row.speed for row in rows):
        caption += " Which solves it sooner goes by the work that each needs."
    return Table(f"Against the baseline on {name}", columns, caption, len(rows) > 24, "Verdict")


def verdict_text(row: Comparison) -> str:
    """A verdict on a test that was cut short holds only up to that iteration, and says so."""
    cuts = [side.cut_at for side in row.sides if side.cut_at]
    limit = row.within or min(cuts, default=None)
    is_judged = row.verdict not in ("incomparable", "unfinished")
    return (
        f"{row.verdict} within {counted(limit, 'iteration')}"
        if limit and is_judged
        else row.verdict
    )


def results_table(report: ReportData) -> Table:
    table = ResultsTable.of(report.panels, {n: report.comparison_set(n) for n in report.panels})
    table = replace(table, rows={n: table.rows[n] for n in report.cells if n in table.rows})
    appearance = report.appearance
    columns = {"Arm": [Entry(label, colour=appearance.colours[label]) for label in table.rows]}
    for index, test in enumerate(table.tests):
        results = (row[index] for row in table.rows.values())
        columns[test] = [Entry(r.text, r.mean, is_bold=r.is_bold) for r in results]
    ranking = [*list(table.rows)[:1], *sorted(table.rows, key=report.rank)]  # The baseline stays.
    inches = appearance.width or TEXT_WIDTH
    tex = results_as_latex(table.only(report.drawn(table.rows)), ranking, appearance.maths, inches)
    return Table(
        "Results", columns, table.caption, len(table.rows) > 24, next(iter(report.panels)), tex
    )


def effects_table(title: str, effects: Effects) -> Table:
    rows = effects.rows
    columns = {
        "Change": [Entry(" and ".join(row.changes)) for row in rows],
        "From": [Entry(" and ".join(row.first_levels)) for row in rows],
        "Verdict": [Entry(row.verdict) for row in rows],
        "Effect": [_entry(row.effect, points) for row in rows],
        "95% interval": [_interval(row.low, row.high, points) for row in rows],
        "Adjusted p": [_entry(row.p_adjusted, p_text) for row in rows],
    }
    caption = (
        "The effect of one change is the difference that it makes to the mean, in points, averaged "
        "over all other axes. A row with two is their interaction: what the pair adds to the sum "
        "of the two. The interval and p allow for the choice of seeds and of test examples. p is "
        f"corrected for {counted(len(rows), 'row')}, and the interval is not."
    )
    if effects.within:
        caption += f" Every cell is read at iteration {effects.within:,}."
    return Table(title, columns, caption, folded=len(rows) > 24)


def filter_table(name: str, groups: Sequence[Group], colours: Mapping[str, str]) -> Table:
    fitted = [group.fitted for group in groups]
    columns = {
        "Arm": _labels(groups, colours),
        "Runs": [Entry.number(len(group.scores)) for group in groups],
        "Kept": [Entry.number(len(group.scores)) for group in fitted],
        "Mean, all": _percents(groups, "mean"),
        "Mean, kept": _percents(fitted, "mean"),
        "Peak, all": _percents(groups, "peak"),
        "Peak, kept": _percents(fitted, "peak"),
    }
    title = f"With and without the papers' filter on {name}"
    return Table(title, columns, folded=len(groups) > 24)


def _labels(groups: Sequence[Group], colours: Mapping[str, str]) -> list[Entry]:
    return [Entry(group.label, colour=colours[group.label]) for group in groups]


def _percents(groups: Sequence[Group], statistic: str) -> list[Entry]:
    return [Entry.share(getattr(group, statistic) if group.scores else None) for group in groups]


def _seeds(group: Group) -> Entry:
    ended, diverged = len(group.scores), group.count("diverged")
    text = f"{ended} of {len(group.trials)}" if group.unfinished else str(ended)
    return Entry(f"{text} ({diverged} diverged)" if diverged else text, ended)


def _entry(value: float | None, as_text: Callable[[float], str]) -> Entry:
    return Entry() if value is None else Entry(as_text(value), value)


def _interval(low: float | None, high: float | None, as_text: Callable[[float], str]) -> Entry:
    if low is None or high is None:
        return Entry()
    return Entry(f"{as_text(low)} to {as_text(high)}", low, high=high)


def _range(counts: Sequence[int]) -> Entry:
    """Show the smallest and the largest count, and sort by the largest."""
    if not counts:
        return Entry()
    return Entry(" to ".join(f"{n:,}" for n in sorted({min(counts), max(counts)})), max(counts))


def _counted_range(counts: Sequence[int], noun: str) -> str:
    text = _range(counts).text
    return f"{text} {noun}" if text == "1" else f"{text} {noun}s"
