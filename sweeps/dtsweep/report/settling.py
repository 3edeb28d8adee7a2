"""What would settle an undecided comparison, and a command that is safe to follow."""

import shlex
from collections.abc import Sequence

from dtsweep.analysis.comparisons import Comparison, Contest
from dtsweep.analysis.seed_counts import next_seeds
from dtsweep.analysis.tables import Results
from dtsweep.report.subject import Subject
from dtsweep.spec.schema import Growing
from dtsweep.terminal import short
from dtsweep.words import points, show


def way_to_settle(row: Comparison, contest: Contest, subject: Subject) -> tuple[str, str]:
    """A clause, and a command if there is one."""
    pair, results = (row.group, row.other), subject.results_of(row.group)
    runnable = pair[0].sweep == pair[1].sweep and all(group.cell.trains for group in pair)
    if any(group.unfinished for group in pair):
        return "the runs that are missing may settle it", results.sweep.command * runnable
    seeds = max((list(group.cell.runs) for group in pair), key=len)
    more = next_seeds(len(seeds), contest.looks, len(contest.rows))
    if more is None:
        return f"the sweep has had all the seeds that it allows{_interval(row)}", ""
    # Further seeds of a fine-tuned run need parents that are not there.
    runnable &= bool(results.sweep.command) and not any(group.cell.parents for group in pair)
    command = _with_seeds(results, seeds, more) if runnable else ""
    if isinstance(more, int):
        return f"a verdict needs more seeds, such as {more}", command
    if not command:
        return "more seeds may settle it, if they are added with `seeds: {start, most}`", ""
    return f"more seeds may settle it, and this adds up to {more.most} while it is open", command


def _interval(row: Comparison) -> str:
    if row.lead_low is None or row.lead_high is None:
        return ""
    low, high = points(max(-1, row.lead_low)), points(min(1, row.lead_high))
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
