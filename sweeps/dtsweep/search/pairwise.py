"""A few combinations of values, among which every pair of two settings' values occurs."""

import itertools
import math
import random
from collections.abc import Sequence
from functools import cache

ALL_UP_TO = 64
"""With no more combinations than this, every one is taken."""
TRIES = 20


@cache
def combinations(counts: Sequence[int]) -> list[tuple[int, ...]]:
    """Each has an index for every axis. One has all the first values, and one all the second."""
    if math.prod(counts) <= ALL_UP_TO:
        return list(itertools.product(*map(range, counts)))
    axes, draws = list(itertools.combinations(range(len(counts)), 2)), random.Random(0)
    missing = {(a, i, b, j) for a, b in axes for i in range(counts[a]) for j in range(counts[b])}
    if not axes:
        return [(index,) for index in range(counts[0])]

    def pairs(row: Sequence[int]) -> set[tuple[int, int, int, int]]:
        return {(a, row[a], b, row[b]) for a, b in axes}

    def with_pair(a: int, i: int, b: int, j: int) -> tuple[int, ...]:
        return tuple(
            {a: i, b: j}.get(axis, draws.randrange(count)) for axis, count in enumerate(counts)
        )

    rows = [tuple(min(index, count - 1) for count in counts) for index in (0, 1)]
    missing -= pairs(rows[0]) | pairs(rows[1])
    while missing:
        wanted = min(missing)
        rows.append(
            max(
                (with_pair(*wanted) for _ in range(TRIES)),
                key=lambda row: len(pairs(row) & missing),
            )
        )
        missing -= pairs(rows[-1])
    return rows
