"""Advice on an undecided comparison, with a command that keeps false winners rare."""

import shlex
from collections.abc import Sequence

from dtsweep.analysis.comparisons import Comparison, ComparisonSet
from dtsweep.analysis.results import Results
from dtsweep.analysis.seed_counts import next_seeds
from dtsweep.report.report_data import ReportData
from dtsweep.spec.field_types import GrowingSeeds
from dtsweep.text.terminal import short_path
from dtsweep.text.words import counted, points, show


def how_to_decide(row: Comparison, test: ComparisonSet, report: ReportData) -> tuple[str, str]:
    """Return a clause of advice, and the command that follows it, which may be empty."""
    pair = row.group, row.other
    results = report.results_of(row.group)
    runnable = row.group.sweep == row.other.sweep and all(group.cell.trains for group in pair)
    command = results.sweep.command if runnable else ""
    if any(group.unfinished for group in pair):
        return "the runs that are missing may settle it", command
    if row.needs_examples:
        tested = counted(min(group.examples for group in pair), "example")
        return f"a test of {tested} is too small to settle it, so raise its `examples`", ""
    seeds = max((list(group.cell.runs) for group in pair), key=len)
    more = next_seeds(len(seeds), test.looks, len(test.rows), row.seeds_needed or 0)
    if more is None:
        return f"the sweep has had all the seeds that it allows{_interval(row)}", ""
    # More seeds of a fine-tuned run would need parents that do not exist.
    fine_tuned = any(group.cell.parents for group in pair)
    command = _command_with_seeds(results, seeds, more) if command and not fine_tuned else ""
    if isinstance(more, int):
        return f"a verdict needs more seeds, such as {more}", command
    needed = f"about {row.seeds_needed} seeds" if row.seeds_needed else "more seeds"
    if not command:
        return f"{needed} may settle it, if they are added with `seeds: {{start, most}}`", ""
    return f"{needed} may settle it, and this adds up to {more.most} while it is open", command


def _interval(row: Comparison) -> str:
    if row.lead_low is None or row.lead_high is None:
        return ""
    low, high = points(row.lead_low), points(row.lead_high)
    return f", and the lead's 95% interval is {low} to {high} points"


def _command_with_seeds(results: Results, seeds: Sequence[int], more: int | GrowingSeeds) -> str:
    """Return the sweep's command, with more seeds added to those that it has."""
    words = shlex.split(results.sweep.command)
    if results.sweep.studies:  # A search's seeds cannot grow, so its winners go on as a grid.
        words = ["dtsweep", "run", str(short_path(results.store.winners_file(results.sweep.name)))]
    from_zero = list(seeds) == list(range(len(seeds)))
    if isinstance(more, GrowingSeeds):
        value = f"{{start: {show(len(seeds) if from_zero else seeds)}, most: {more.most}}}"
    else:
        value = show(more if from_zero else GrowingSeeds(tuple(seeds), more).seeds)
    for index in reversed(range(1, len(words))):  # Blank out any earlier `--set seeds`.
        if words[index - 1] == "--set" and words[index].startswith(("seeds=", "seeds.")):
            words[index - 1 : index + 1] = ["", ""]
    return shlex.join([*filter(None, words), "--set", f"seeds={value}"])
