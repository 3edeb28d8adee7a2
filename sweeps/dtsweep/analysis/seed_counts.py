"""How many seeds a verdict takes, and how more may be added without making false winners."""

import math
from collections import Counter
from collections.abc import Sequence

from dtsweep.spec.schema import Growing
from dtsweep.store.records import Cell
from dtsweep.store.scores import SIGNIFICANCE

USUAL_SEEDS = 4
GROWTH = 8


def fewest_seeds(rows: int, looks: int = 1) -> int:
    """With fewer, even a perfect split has too large a p, which is `2 ** (1 - 2 * seeds)`."""
    return math.ceil((1 + math.log2(max(1, rows) * looks / SIGNIFICANCE)) / 2)


def rows_among(cells: Sequence[Cell], baseline: str) -> int:
    """How many comparisons with the baseline these cells make."""
    in_baseline = Counter(cell.arm for cell in cells)[baseline]
    return len(cells) - (in_baseline if 0 < in_baseline < len(cells) else 1)


def next_seeds(seeds: int, looks: int, rows: int, needed: int = 0) -> int | Growing | None:
    """What `seeds` may become while a comparison is open, or None if nothing is safe.

    Every look at the results is another chance of a false winner. Seeds that were too few for any
    verdict were no look. After a real one, the rest must be corrected for, as growing seeds are.
    `needed` seeds would decide the comparison without that correction, so twice those are allowed.
    """
    if seeds < (fewest := fewest_seeds(rows, looks)):
        return max(USUAL_SEEDS, fewest, needed)
    return Growing(seeds, max(GROWTH * seeds, 2 * needed)) if looks == 1 else None
