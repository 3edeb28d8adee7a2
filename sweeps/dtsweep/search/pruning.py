"""ASHA (Li et al. 2020), as a function of a study's records, so that it survives any restart."""

from collections import defaultdict
from collections.abc import Sequence

from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Sample


def rungs(grace_epochs: int, reduction: int, epochs: int) -> tuple[int, ...]:
    """Return the epochs after which a sample may be pruned. Its last epoch is never one."""
    if grace_epochs >= epochs:
        return ()
    return (grace_epochs, *rungs(grace_epochs * reduction, reduction, epochs))


def count_survivors(competitors: int, reduction: int) -> int:
    """Return how many of the samples that have reached a rung go on."""
    return max(1, competitors // reduction)


def survives(score: Score, others: Sequence[Score], reduction: int) -> bool:
    """Whether a sample goes on. With a cost, it competes only with samples that cost no more."""
    rivals = [other for other in others if (other.cost or 0) <= (score.cost or 0)]
    return sum(other > score for other in rivals) < count_survivors(len(rivals) + 1, reduction)


def second_chances(samples: Sequence[Sample], reduction: int) -> list[int]:
    """Return the numbers of the pruned samples that would survive, now that more have run."""
    pruned_at: dict[int, list[Sample]] = defaultdict(list)
    for sample in samples:
        if sample.state == "pruned":
            pruned_at[max(sample.scores)].append(sample)
    numbers = []
    for rung in sorted(pruned_at, reverse=True):
        for sample in sorted(pruned_at[rung], key=lambda s: s.scores[rung], reverse=True):
            others = [s.scores[rung] for s in samples if rung in s.scores and s is not sample]
            if survives(sample.scores[rung], others, reduction):
                numbers.append(sample.number)
            elif not sample.cost:
                break
    return numbers
