"""What would settle an undecided comparison, and a command that is safe to follow."""

import shlex
from collections.abc import Sequence

from dtsweep.analysis.comparisons import Comparison, ComparisonSet
from dtsweep.analysis.seed_counts import next_seeds
from dtsweep.analysis.tables import Results
from dtsweep.report.report_data import ReportData
from dtsweep.spec.schema import Growing
from dtsweep.text.terminal import short
from dtsweep.text.words import counted, points, show


def way_to_settle(row: Comparison, contest: ComparisonSet, subject: ReportData) -> tuple[str, str]:
    """A clause, and a command if there is one."""
    pair, results = (row.group, row.other), subject.results_of(row.group)
    runnable = pair[0].sweep == pair[1].sweep and all(group.cell.trains for group in pair)
    if any(group.unfinished for group in pair):
        return "the runs that are missing may settle it", results.sweep.command * runnable
    if row.needs_examples:
        tested = counted(min(group.examples for group in pair), "example")
        return f"a test of {tested} is too small to settle it, so raise its `examples`", ""
    seeds = max((list(group.cell.runs) for group in pair), key=len)
    more = next_seeds(len(seeds), contest.looks, len(contest.rows), row.seeds_needed or 0)
    if more is None:
        return f"the sweep has had all the seeds that it allows{_interval(row)}", ""
    # Further seeds of a fine-tuned run need parents that are not there.
    runnable &= bool(results.sweep.command) and not any(group.cell.parents for group in pair)
    command = _with_seeds(results, seeds, more) if runnable else ""
    if isinstance(more, int):
        return f"a verdict needs more seeds, such as {more}", command
    hope = f"about {row.seeds_needed} seeds" if row.seeds_needed else "more seeds"
    if not command:
        return f"{hope} may settle it, if they are added with `seeds: {{start, most}}`", ""
    return f"{hope} may settle it, and this adds up to {more.most} while it is open", command


def _interval(row: Comparison) -> str:
    if row.lead_low is None or row.lead_high is None:
        return ""
    low, high = points(row.lead_low), points(row.lead_high)
    return f", and the lead's 95% interval is {low} to {high} points"


def _with_seeds(results: Results, seeds: Sequence[int], more: int | Growing) -> str:
    """The sweep's command with more seeds, which keeps those that it has.

    A search's seeds cannot grow, so its winners go on as a grid.
    """
    sweep, counted = results.sweep, list(seeds) == list(range(len(seeds)))
    words = shlex.split(sweep.command)
    if sweep.studies:
        words = ["dtsweep", "run", str(short(results.store.winners_file(sweep.name)))]
    if isinstance(more, Growing):
        value = f"{{start: {show(len(seeds) if counted else seeds)}, most: {more.most}}}"
    else:
        value = show(more if counted else Growing(tuple(seeds), more).seeds)
    for index in reversed(range(1, len(words))):
        if words[index - 1] == "--set" and words[index].startswith(("seeds=", "seeds.")):
            words[index - 1 : index + 1] = ["", ""]
    return shlex.join([*filter(None, words), "--set", f"seeds={value}"])
