"""How many seeds a verdict takes, and how to add more without making false winners.

As in sequential testing, a "look" is one judging of the results while the seeds are still growing.
"""

import math
from collections.abc import Sequence

from dtsweep.spec.field_types import GrowingSeeds
from dtsweep.store.scores import SIGNIFICANCE
from dtsweep.store.sweep_records import Cell

USUAL_SEEDS = 4
GROWTH = 8


def fewest_seeds(comparisons: int, looks: int = 1) -> int:
    """Return the seeds that make a perfect split significant. Its p is `2 ** (1 - 2 * seeds)`."""
    return math.ceil((1 + math.log2(max(1, comparisons) * looks / SIGNIFICANCE)) / 2)


def count_comparisons(cells: Sequence[Cell], baseline: str) -> int:
    """Count the comparisons with the baseline that these cells make."""
    in_baseline = sum(cell.arm == baseline for cell in cells)
    return len(cells) - (in_baseline if 0 < in_baseline < len(cells) else 1)


def next_seeds(
    seeds: int, looks: int, comparisons: int, needed: int = 0
) -> int | GrowingSeeds | None:
    """Suggest a new value of `seeds` for an undecided comparison, or None if none is safe.

    Every look is another chance of a false winner, unless the seeds were too few for any verdict.
    After a real look, further ones need the correction that `seeds: {start, most}` applies.
    `needed` seeds would decide the comparison without that correction, so twice those are allowed.
    """
    if seeds < (fewest := fewest_seeds(comparisons, looks)):
        return max(USUAL_SEEDS, fewest, needed)
    return GrowingSeeds(seeds, max(GROWTH * seeds, 2 * needed)) if looks == 1 else None
