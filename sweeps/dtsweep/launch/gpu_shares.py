"""Spreading trials over all the GPUs.

Ray packs fractions of a GPU onto as few GPUs as it can. So when there are fewer trials than the
GPUs could hold, each trial asks for a larger share, and together they fill every GPU.
"""

from collections import Counter
from collections.abc import Iterable

STEPS = 10_000
"""Ray counts a resource in steps of 1 / STEPS."""


def even_shares(trials: int, gpus: int) -> Counter[float]:
    """Return how many trials get each share, if they are dealt out evenly among the GPUs."""
    if not gpus:
        return Counter()
    trials_on_gpu = Counter(trial % gpus for trial in range(trials))
    return Counter(STEPS // count / STEPS for count in trials_on_gpu.values() for _ in range(count))


def next_share(requested: float, shares: Counter[float], taken: Iterable[float]) -> float:
    """Return the largest share that is not taken, but at least the one requested."""
    largest_free = max(shares - Counter(taken), default=0)
    return max(requested, largest_free) if requested else 0
