"""ASHA (Li et al. 2020), as a function of a study's records, so that it survives any restart."""

from collections import defaultdict
from collections.abc import Sequence

from dtsweep.store.records import Sample
from dtsweep.store.scores import Score


def rungs(grace_epochs: int, reduction: int, epochs: int) -> tuple[int, ...]:
    """After how many epochs a sample is judged. It is never judged at its end."""
    if grace_epochs >= epochs:
        return ()
    return (grace_epochs, *rungs(grace_epochs * reduction, reduction, epochs))


def places(competitors: int, reduction: int) -> int:
    """How many of those who have reached a rung may go on."""
    return max(1, competitors // reduction)


def survives(score: Score, others: Sequence[Score], reduction: int) -> bool:
    """With a cost, it need only hold its own against those that cost no more."""
    rivals = [other for other in others if (other.cost or 0) <= (score.cost or 0)]
    return sum(other > score for other in rivals) < places(len(rivals) + 1, reduction)


def second_chances(samples: Sequence[Sample], reduction: int) -> list[int]:
    """The numbers of pruned samples that those which came later show to be among the best."""
    stopped: dict[int, list[Sample]] = defaultdict(list)
    for sample in (each for each in samples if each.state == "pruned"):
        stopped[max(sample.scores)].append(sample)
    found = []
    for rung in sorted(stopped, reverse=True):
        ranked = sorted(stopped[rung], key=lambda each: each.scores[rung], reverse=True)
        for sample in ranked:
            others = [s.scores[rung] for s in samples if rung in s.scores and s is not sample]
            if survives(sample.scores[rung], others, reduction):
                found.append(sample.number)
            elif not sample.cost:
                break
    return found
