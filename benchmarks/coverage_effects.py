"""Simulate factorial grids, and count how often an effect's 95% interval holds the true effect.

Each row is a kind of seed. An entry is the worst coverage over the effects of a 2x2 and a 2x2x2
grid, under several patterns of true means. The last row is the share of grids without any true
effect in which one is called settled, at worst over the kinds.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from dtsweep.analysis.contrasts import contrast
from dtsweep.analysis.verdicts import ALL_EXAMPLES, adjusted
from dtsweep.store.scores import SIGNIFICANCE, Floats

GRIDS = 4000
SEEDS = (3, 4, 5, 8, 16)
Shape = tuple[int, int, int]
Kind = Callable[[np.random.Generator, Floats, Shape], Floats]
"""Draws scores `[grids, cells, seeds]`, given each cell's true mean as `[cells, 1]`."""

KINDS: dict[str, Kind] = {
    "Nearly equal": lambda rng, means, shape: means + rng.normal(0, 0.02, shape),
    "Widely spread": lambda rng, means, shape: rng.beta(8 * means, 8 * (1 - means), shape),
    "Alike in all cells at one level of an axis": lambda rng, means, shape: (
        means + np.repeat(rng.normal(0, 0.02, (shape[0], 2, shape[2])), shape[1] // 2, axis=1)
    ),
    "All or nothing": lambda rng, means, shape: (rng.random(shape) < means).astype(float),
    "Nothing, or 92% ± 5": lambda rng, means, shape: (
        (rng.random(shape) < means / 0.92) * rng.beta(26.2, 26.2 * 0.08 / 0.92, shape)
    ),
}


def signs(axes: int) -> Floats:
    """Return each cell's level on each axis, as -1 or 1."""
    return np.array(list(itertools.product((-1.0, 1.0), repeat=axes)))


def weights_of(axes: int) -> Iterator[Floats]:
    for count in (1, 2):
        for chosen in itertools.combinations(range(axes), count):
            yield signs(axes)[:, chosen].prod(axis=1) / 2 ** (axes - count)


def patterns(axes: int) -> Iterator[Floats]:
    """Yield true means: one main effect, and then a score that needs two axes at once."""
    first, second = (signs(axes)[:, :2] > 0).T
    for low, high in ((0.1, 0.9), (0.4, 0.6), (0.1, 0.3), (0.7, 0.9)):
        yield np.where(first, high, low)
        yield np.where(first & second, high, low)


def coverage(kind: Kind, seeds: int, grids: int = GRIDS) -> float:
    rng, shares = np.random.default_rng(0), []
    for axes in (2, 3):
        for means in patterns(axes):
            scores = kind(rng, means[:, None], (grids, len(means), seeds))
            for weights in weights_of(axes):
                found, truth = contrast(scores, weights, ALL_EXAMPLES), means @ weights
                shares.append(np.mean((found.low - 1e-9 <= truth) & (truth <= found.high + 1e-9)))
    return float(min(shares))


def false_effects(kind: Kind, seeds: int, grids: int = GRIDS) -> float:
    rng, shares = np.random.default_rng(0), []
    for axes, mean in itertools.product((2, 3), (0.2, 0.5, 0.8)):
        scores = kind(rng, np.full((2**axes, 1), mean), (grids, 2**axes, seeds))
        p_values = np.array([contrast(scores, w, ALL_EXAMPLES).p_value for w in weights_of(axes)])
        shares.append(np.mean((adjusted(p_values) <= SIGNIFICANCE).any(axis=0)))
    return float(max(shares))


def main() -> None:
    print("| Seeds in each cell |", " | ".join(map(str, SEEDS)), "|")
    for name, kind in KINDS.items():
        print(f"| {name} |", " | ".join(f"{coverage(kind, n):.1%}" for n in SEEDS), "|", flush=True)
    worst = (max(false_effects(kind, seeds) for kind in KINDS.values()) for seeds in SEEDS)
    print("| A false effect |", " | ".join(f"{share:.1%}" for share in worst), "|")


if __name__ == "__main__":
    main()
