"""What would settle an undecided comparison, and the command that does it."""

import shlex

from dtsweep.analysis.comparisons import Comparison
from dtsweep.analysis.groups import SUCCESS, Group
from dtsweep.analysis.verdicts import MOST_SEEDS_NEEDED
from dtsweep.report.subject import Subject
from dtsweep.store.records import Sweep
from dtsweep.words import show

USUAL_SEEDS = 4


def way_to_settle(comparison: Comparison, subject: Subject, both: str) -> tuple[str, str]:
    """A clause, and a command if there is one. `both` is what to call the two cells."""
    pair, sweep = (comparison.group, comparison.other), subject.results_of(comparison.group).sweep
    runnable = pair[0].sweep == pair[1].sweep and all(group.cell.trains for group in pair)
    if any(group.unfinished for group in pair):
        return "the runs that are missing may settle it", sweep.command * runnable
    if comparison.p_value is None:
        command = _with_seeds(sweep, pair, USUAL_SEEDS) * runnable
        return f"a verdict needs more seeds, such as {USUAL_SEEDS}", command
    if min(score for group in pair for score in group.scores) >= SUCCESS:
        return f"every seed of {both} succeeds, so it takes a harder test to tell them apart", ""
    if (needed := comparison.seeds_needed) is None:
        return f"even {MOST_SEEDS_NEEDED} seeds would not tell them apart", ""
    clause = f"with {needed} seeds each, a gap like this would be settled"
    return clause, _with_seeds(sweep, pair, needed) * runnable


def _with_seeds(sweep: Sweep, pair: tuple[Group, Group], count: int) -> str:
    """The sweep's command with more seeds, which keeps those that it has."""
    words, seeds = shlex.split(sweep.command), max((list(g.cell.runs) for g in pair), key=len)
    key = "search.confirm.seeds" if sweep.studies else "seeds"
    listed = isinstance(sweep.spec.get("seeds"), list) and not sweep.studies
    value = [*seeds, *range(max(seeds) + 1, max(seeds) + 1 + count)][:count] if listed else count
    for index in reversed(range(1, len(words))):
        if words[index - 1] == "--set" and words[index].startswith((f"{key}=", f"{key}.")):
            words[index - 1 : index + 1] = ["", ""]
    return shlex.join([*filter(None, words), "--set", f"{key}={show(value)}"]) if words else ""
