"""Whether two cells' results may be compared, and at which iteration."""

from dataclasses import replace

from dtsweep.analysis.groups import Group


def shared_length(one: Group, other: Group) -> int | None:
    """Return the iteration at which to compare them, if one was cut short and one ran longer."""
    pairs = ((one, other), (other, one))
    return min((a.cut_at for a, b in pairs if a.cut_at and a.cut_at < b.length), default=None)


def why_incomparable(one: Group, other: Group) -> str:
    """Return a clause that says why the two cannot be compared, or "" if they can."""
    if not _same_examples(one, other):
        a, b = one.evaluation.selection, other.evaluation.selection
        if a.source != b.source:
            return f'they were tested on different data sets, "{a.source}" and "{b.source}"'
        if a.difficulty != b.difficulty:
            return f"they were tested on different {'sizes' if a.difficulty.size else 'windows'}"
        return "they were tested on different examples"
    fewer, more = sorted([one.evaluation.runs, other.evaluation.runs])
    if fewer != more:
        return f"one had {fewer:,} and the other {more:,} restarts"
    if one.scored_on_seen != other.scored_on_seen:
        favoured = one if one.scored_on_seen else other
        return f"only {favoured.label} was scored on examples that it was trained or chosen on"
    for group in (one, other):
        if group.shares_a_parent:
            return f"seeds of {group.label} start from one run, so they are not independent"
    return ""


def same_runs(one: Group, other: Group) -> bool:
    """Whether the two are one set of results under two names."""
    same_ids = {trial.run_id for trial in one.trials} == {trial.run_id for trial in other.trials}
    return same_ids and one.finals == other.finals


def _same_examples(one: Group, other: Group) -> bool:
    """Compare hashes if possible. A test with more examples of the same kind counts as the same."""
    a, b = one.evaluation.selection, other.evaluation.selection
    digests = [next((r.digest for r in group.measured if r.digest), "") for group in (one, other)]
    if all(digests) and a.count == b.count:
        return digests[0] == digests[1]
    return a == replace(b, count=a.count)
