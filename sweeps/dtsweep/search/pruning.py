"""ASHA (Li et al. 2020), as a function of a study's records, so that it survives any restart.

A sample pauses at each rung, and counts as pruned. It goes on once it is among the best there.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator

from dtsweep.store.sweep_records import Sample

LAST_RUNG_SHARE = 2 / 3
"""Pruning later than this would save little, and leave fewer finished samples to choose among."""


def rungs(grace_epochs: int, reduction: int, epochs: int) -> tuple[int, ...]:
    """Return the epochs after which a sample may be pruned. Its last epoch is never one."""
    found, rung = list[int](), grace_epochs
    while rung < epochs and (not found or rung <= LAST_RUNG_SHARE * epochs):
        found.append(rung)
        rung *= reduction
    return tuple(found)


def survivors(samples: Collection[Sample], reduction: int) -> Iterator[Sample]:
    """Yield the pruned samples that are among the best at their rung, from the highest rung."""
    for rung, arrived in sorted(_by_rung(samples).items(), reverse=True):
        if arrived[0].cost:
            best = [s for s in arrived if _survives_with_cost(s, arrived, rung, reduction)]
        else:
            best = _best(arrived, rung, len(arrived) // reduction)
        yield from (sample for sample in best if _is_pruned_at(sample, rung))


def needed_to_finish(samples: Collection[Sample], count: int) -> Iterator[Sample]:
    """Once no more are drawn, yield the pruned samples that must go on for `count` to finish."""
    lowest_running = min((s.epochs_done for s in samples if s.state == "running"), default=None)
    for rung, arrived in sorted(_by_rung(samples).items()):
        if lowest_running is not None and lowest_running < rung:
            return  # A sample that is on its way may be better.
        alive = [sample for sample in arrived if sample.is_alive]
        yield from (sample for sample in _best(alive, rung, count) if _is_pruned_at(sample, rung))


def _by_rung(samples: Collection[Sample]) -> dict[int, list[Sample]]:
    """For each rung at which a sample waits, list all the samples that have a score there."""
    waiting_at = {sample.epochs_done for sample in samples if sample.state == "pruned"}
    arrived = defaultdict(list)
    for sample in samples:
        for rung in waiting_at & sample.scores.keys():
            arrived[rung].append(sample)
    return arrived


def _best(samples: list[Sample], rung: int, count: int) -> list[Sample]:
    return heapq.nlargest(count, samples, key=lambda s: (s.scores[rung].rank, -s.number))


def _is_pruned_at(sample: Sample, rung: int) -> bool:
    return sample.state == "pruned" and sample.epochs_done == rung


def _survives_with_cost(sample: Sample, arrived: list[Sample], rung: int, reduction: int) -> bool:
    """A sample competes only with those that cost no more, so the cheapest always goes on."""
    score, scores = sample.scores[rung], (other.scores[rung] for other in arrived)
    rivals = [other for other in scores if (other.cost or 0) <= (score.cost or 0)]
    return sum(other > score for other in rivals) < max(1, len(rivals) // reduction)
