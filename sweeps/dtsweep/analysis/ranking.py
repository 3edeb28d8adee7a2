"""Ordering the cells of one test from the best down."""

from collections.abc import Iterable

from dtsweep.analysis.comparable import shared_length
from dtsweep.analysis.groups import Group
from dtsweep.analysis.speed import fastest_first


def best_first(groups: Iterable[Group]) -> list[Group]:
    """Order the groups that have scores by their mean accuracy, and drop the others.

    Of equal groups, the one that solves the test faster is first, and then the one that was given
    later. A group whose test was cut short goes ahead of the leader if it leads at that length.
    """
    scored = [group for group in groups if group.scores]
    ranked = sorted(fastest_first(scored[::-1]), key=lambda group: -group.mean)
    for group in ranked[1:]:
        length = shared_length(group, ranked[0])
        if length and group.within(length).mean > ranked[0].within(length).mean:
            ranked = [group, *(other for other in ranked if other is not group)]
    return ranked
