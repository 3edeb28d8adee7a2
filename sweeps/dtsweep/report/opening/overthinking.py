"""Naming the cells whose accuracy falls when they are given more iterations."""

from collections.abc import Iterator, Sequence

from dtsweep.analysis.groups import Group
from dtsweep.analysis.headline import beyond_luck
from dtsweep.report.opening.phrases import name_of
from dtsweep.text.words import listing, percent

MIN_FALL = 0.1
"""A cell overthinks if the mean of its seeds' peaks is this far above their final mean."""


def overthinks(group: Group) -> bool:
    return bool(group.measured) and beyond_luck(group.peak, group.mean, group.examples, MIN_FALL)


def sentences(groups: Sequence[Group]) -> Iterator[str]:
    """Yield one sentence on the groups of a test, or none if no cell overthinks."""
    if falling := list(filter(overthinks, groups)):
        worst = max(falling, key=lambda group: group.peak - group.mean)
        who = listing(list(map(name_of, falling)))
        who += " overthinks: it" if len(falling) == 1 else f" overthink: {name_of(worst)}"
        peak = f"{percent(worst.peak)} near iteration {worst.peak_iteration}"
        yield f"{who} peaks at {peak}, and falls to {percent(worst.mean)}."
