"""Which seeds a spec trains, and what a search uses each of them for."""

from collections.abc import Sequence
from typing import NamedTuple

from dtsweep.spec.field_types import GrowingSeeds
from dtsweep.spec.schema import Confirm, Spec

WINNER_SEEDS = 5
SPARE_SEEDS = range(1000, 1008)
"""A search adds these to its leaders. They lie far from the seeds that a later sweep would use."""
FIRST_FINE_TUNING_WINNER_SEED = 2000
"""From 1,000 on, a seed needs no parent with the same seed. See `init_from.py`."""


class SearchSeeds(NamedTuple):
    first: Sequence[int]
    """Every sample is trained with these."""
    confirming: Sequence[int]
    """Under `confirm.top`, all the leaders are trained with these."""
    spare: Sequence[int]
    """Otherwise, the leaders get these one at a time."""
    winner: Sequence[int]
    """These have no part in any choice, and give the winner its score."""


def seed_list(seeds: int | tuple[int, ...] | GrowingSeeds, first: int = 0) -> Sequence[int]:
    """List every seed that may be used."""
    if isinstance(seeds, GrowingSeeds):
        return seeds.seeds
    return range(first, first + seeds) if isinstance(seeds, int) else seeds


def search_seeds(spec: Spec, *, fine_tunes: bool) -> SearchSeeds:
    first = seed_list(spec.seeds)
    confirm = spec.search.confirm if spec.search else None
    listed = seed_list(confirm.seeds, first=max(first) + 1) if confirm else ()
    top = (confirm or Confirm()).top
    confirming, winner = (listed, ()) if top and top > 1 else ((), listed)
    if not winner:
        start, count = max(*first, *listed, 0) + 1, len(listed) or WINNER_SEEDS
        if fine_tunes:  # Seeds are independent only if each has a parent of its own.
            start, count = max(start, FIRST_FINE_TUNING_WINNER_SEED), len(listed or first)
        winner = range(start, start + count)
    spare = [] if top else [seed for seed in SPARE_SEEDS if seed not in (*first, *winner)]
    return SearchSeeds(first, confirming, spare, winner)
