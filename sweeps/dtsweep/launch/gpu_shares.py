"""Spreading trials over all the cards.

Ray packs shares of a GPU onto as few cards as it can. Where fewer trials run at once than the cards
would hold, each therefore asks for a larger share, so that together they fill every card.
"""

import math
from collections import Counter
from collections.abc import Iterable


def filling_shares(trials: int, cards: int) -> Counter[float]:
    """The shares of so many trials, if each card holds as many as the next, or one more."""
    if not cards:
        return Counter()
    each, fuller = divmod(trials, cards)
    holding = (each + (card < fuller) for card in range(cards))
    return Counter(_share(count) for count in holding for _ in range(count))


def next_share(asked: float, filling: Counter[float], taken: Iterable[float]) -> float:
    """The largest that is free. A trial never gets less than it asked for."""
    return max(asked, max(filling - Counter(taken), default=0)) if asked else 0


def _share(count: int) -> float:
    return math.floor(10_000 / count) / 10_000  # Ray counts in these steps.
