"""Giving a study's leaders more seeds, and choosing its winner by all that they have had.

One seed says little, so the best samples are trained again. After each round of seeds the better
half goes on, until two are left.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Sample


class Round(NamedTuple):
    entrants: int
    seeds: Sequence[int]
    """Every entrant is trained with each of these."""


def halving_rounds(leaders: int, spare_seeds: Sequence[int]) -> list[Round]:
    rounds = []
    for seed in spare_seeds:
        if leaders >= 2:
            rounds.append(Round(leaders, [seed]))
            leaders = math.ceil(leaders / 2)
    return rounds


def ranked(samples: Iterable[Sample], more_seeds: Collection[int] | None = None) -> list[Sample]:
    """Sort the complete samples, best first, by their first seeds and these, or else by all."""

    def standing(sample: Sample) -> tuple[tuple[float, ...], int]:
        return (sample.score_with(more_seeds) or Score(0, 0)).rank, -sample.number

    return sorted((s for s in samples if s.state == "complete"), key=standing, reverse=True)


def contenders(samples: Iterable[Sample]) -> list[Sample]:
    """Return the samples that got furthest in the race, with the winner first.

    A sample that left the race early does not win, since its mean over fewer seeds is more luck.
    """
    complete = ranked(samples)
    counts = sorted((len(sample.more_seeds) for sample in complete), reverse=True)
    return [sample for sample in complete if len(sample.more_seeds) >= min(counts[:2])]


def pareto_front(samples: Iterable[Sample]) -> list[Sample]:
    """Return the complete samples that no other beats on objective and cost, cheapest first."""
    scored = [(s.score, s) for s in samples if s.state == "complete" and s.score]
    front = [(score, s) for score, s in scored if not any(o.dominates(score) for o, _ in scored)]
    return [sample for _, sample in sorted(front, key=lambda pair: pair[0].cost or 0)]
