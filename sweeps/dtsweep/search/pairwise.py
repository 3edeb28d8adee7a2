"""Pairwise testing: a few combinations of values that cover every pair of two settings' values."""

import itertools
import math
import random
from collections.abc import Sequence
from functools import cache

ALL_UP_TO = 64
"""If there are no more combinations than this, all of them are used."""
TRIES = 20


@cache
def combinations(counts: Sequence[int]) -> list[tuple[int, ...]]:
    """Return rows with an index into each axis, including the all-first and all-second rows."""
    if math.prod(counts) <= ALL_UP_TO or len(counts) == 1:
        return list(itertools.product(*map(range, counts)))
    axes = list(itertools.combinations(range(len(counts)), 2))
    rng = random.Random(0)

    def pairs(row: Sequence[int]) -> set[tuple[int, int, int, int]]:
        return {(a, row[a], b, row[b]) for a, b in axes}

    def random_row_with(a: int, i: int, b: int, j: int) -> tuple[int, ...]:
        fixed = {a: i, b: j}
        return tuple(fixed.get(axis, rng.randrange(count)) for axis, count in enumerate(counts))

    rows = [tuple(min(index, count - 1) for count in counts) for index in (0, 1)]
    missing = {(a, i, b, j) for a, b in axes for i in range(counts[a]) for j in range(counts[b])}
    missing -= pairs(rows[0]) | pairs(rows[1])
    while missing:
        pair = min(missing)
        candidates = [random_row_with(*pair) for _ in range(TRIES)]
        rows.append(max(candidates, key=lambda row: len(pairs(row) & missing)))
        missing -= pairs(rows[-1])
    return rows
