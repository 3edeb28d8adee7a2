"""Whether two cells' results may be compared, and at which iteration."""

from dataclasses import replace

from dtsweep.analysis.groups import Group


def shared_length(one: Group, other: Group) -> int | None:
    """Where one was cut short and its rival ran for longer, the length at which both are read."""
    pairs = ((one, other), (other, one))
    return min((a.cut_at for a, b in pairs if a.cut_at and a.cut_at < b.length), default=None)


def unlike(one: Group, other: Group) -> str:
    """Why no verdict on the two would mean anything, as a clause. It is empty if one would."""
    own, its = one.evaluation.selection, other.evaluation.selection
    if not _same_examples(one, other):
        if own.source != its.source:
            return f'they were tested on different data sets, "{own.source}" and "{its.source}"'
        if own.difficulty != its.difficulty:
            kind = "sizes" if own.difficulty.size else "windows"
            return f"they were tested on different {kind}"
        return "they were tested on different examples"
    if len(counts := {each.evaluation.runs for each in (one, other)}) > 1:
        return f"one had {min(counts):,} and the other {max(counts):,} restarts"
    if one.scored_on_seen != other.scored_on_seen:
        return (
            f"only {(one if one.scored_on_seen else other).label} was scored on examples it has met"
        )
    for group in (one, other):
        if group.shares_a_parent:
            return f"seeds of {group.label} start from one run, so they are not independent"
    return ""


def same_runs(one: Group, other: Group) -> bool:
    """Whether they are one set of results under two names."""
    own, its = ({trial.run_id for trial in each.trials} for each in (one, other))
    return own == its and one.finals == other.finals


def _same_examples(one: Group, other: Group) -> bool:
    """By their content where that can tell. More examples of the same kind are the same test."""
    own, its = one.evaluation.selection, other.evaluation.selection
    digests = [next((m.digest for m in each.measured if m.digest), "") for each in (one, other)]
    if all(digests) and own.count == its.count:
        return digests[0] == digests[1]
    return own == replace(its, count=own.count)
