"""Saying so when one of two compared cells had more tuning than the other."""

from dtsweep.analysis.groups import Group
from dtsweep.text.words import counted, listing

UNEQUAL_RATIO = 1.2
"""Two searches differ if one had this many times the samples, and the epochs too."""


def unequal_tuning(one: Group, other: Group) -> str:
    """Return a clause on how the two cells were tuned, or "" if they were tuned alike."""
    pair = sorted((one, other), key=lambda g: g.tuning.samples if g.tuning else 0, reverse=True)
    name, other_name = (group.cell.place if group.cell.sample else group.label for group in pair)
    more, fewer = (group.tuning for group in pair)
    if more is None:
        return ""
    if fewer is None:
        return f"the search {more.search} tuned {name}, and not {other_name}"
    clauses = []
    if min(more.samples / fewer.samples, more.epochs / max(1, fewer.epochs)) > UNEQUAL_RATIO:
        counts = f"{counted(more.samples, 'sample')} and {other_name} from {fewer.samples:,}"
        clauses.append(f"{name} was chosen from {counts}")
    for tuned, its, theirs in ((name, more, fewer), (other_name, fewer, more)):
        if only := [setting for setting in its.always_drawn if setting not in theirs.ever_drawn]:
            clauses.append(f"only {tuned} had its {listing(only)} searched")
    return ", and ".join(clauses)
