"""ASHA (Li et al. 2020), as a function of a study's records, so that it survives any restart."""

from collections.abc import Sequence

from dtsweep.scores import Score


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
