"""Simulate how often the verdicts name a false winner or tie, and how often a true winner.

The first tables draw seeds alone, as if a test had every example. The others draw both.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from benchmarks import coverage_examples
from dtsweep.analysis.groups import SUCCESS
from dtsweep.analysis.seed_counts import next_seeds
from dtsweep.analysis.verdicts import ALL_EXAMPLES, Spread, adjusted, is_tied, p_value
from dtsweep.spec.field_types import GrowingSeeds
from dtsweep.store.scores import SIGNIFICANCE, TIE_MARGIN, Floats

Draw = Callable[[np.random.Generator, tuple[int, ...]], Floats]
SEEDS = ((3, 3), (4, 4), (5, 5), (8, 8), (16, 16), (3, 16), (16, 4))
"""The number of seeds of each cell, and of the baseline."""
FIRST_SEEDS = (1, 3, 4, 5, 8)
SWEEPS = 20_000


def _mixture(chance: float, good: tuple[float, float], bad: tuple[float, float]) -> Draw:
    """Draw seeds that succeed with this chance, and score uniformly within `good` or `bad`."""

    def draw(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        succeeds = rng.random(shape) < chance
        return np.where(succeeds, rng.uniform(*good, shape), rng.uniform(*bad, shape))

    return draw


POPULATIONS = {
    "0% or 100%, half succeed": _mixture(0.5, (1, 1), (0, 0)),
    "0% or 100%, 70% succeed": _mixture(0.7, (1, 1), (0, 0)),
    "0% or 100%, 95% succeed": _mixture(0.95, (1, 1), (0, 0)),
    "80% near 100%, the rest under 30%": _mixture(0.8, (0.97, 1), (0, 0.3)),
    "anywhere": _mixture(1, (0, 1), (0, 0)),
    "all from 38% to 42%": _mixture(1, (0.38, 0.42), (0, 0)),
}


def _normal(mean: float, sd: float) -> Draw:
    return lambda rng, shape: rng.normal(mean, sd, shape).clip(0, 1)


GAPS = {
    "92% ± 7 against 0%": (_normal(0.92, 0.07), _normal(0, 0)),
    "44% ± 1 against 40% ± 1": (_normal(0.44, 0.01), _normal(0.4, 0.01)),
    "97% ± 2 against 73% ± 10": (_normal(0.97, 0.02), _normal(0.73, 0.1)),
    "90% of seeds succeed, against 30%": tuple(_mixture(c, (1, 1), (0, 0)) for c in (0.9, 0.3)),
}


def share_called(
    cell: Draw, baseline: Draw, seeds: int, baseline_seeds: int, comparisons: int, sweeps: int
) -> float:
    """Return the share of sweeps in which any of the cells gets a verdict against the baseline."""
    rng = np.random.default_rng(0)
    cells, other = (
        Spread(scores.mean(axis=0).round(12), scores.std(axis=0, ddof=1).round(12), len(scores))
        for scores in (
            cell(rng, (seeds, comparisons, sweeps)),
            baseline(rng, (baseline_seeds, 1, sweeps)),
        )
    )
    return float((adjusted(p_value(cells, other)) <= SIGNIFICANCE).any(axis=0).mean())


def share_called_on_advice(draw: Draw, seeds: int, comparisons: int, sweeps: int) -> float:
    """Return the share of sweeps of equal cells in which any report names a winner.

    The user follows each printed command until there is none. Here any undecided row gets a
    command, and not only the leader's.
    """
    steps: list[int | GrowingSeeds] = [seeds]
    while isinstance(last := steps[-1], int) and (more := next_seeds(last, 1, comparisons)):
        steps.append(more)
    assert isinstance(last, GrowingSeeds)
    assert next_seeds(last.most, last.looks, comparisons) is None
    scores = draw(np.random.default_rng(0), (last.most, 1 + comparisons, sweeps))
    called, going = np.zeros(sweeps, dtype=bool), np.ones(sweeps, dtype=bool)
    for step in steps:
        growing = step if isinstance(step, GrowingSeeds) else GrowingSeeds(step, step)
        wins, is_open = _last_look(scores, growing)
        called |= going & wins.any(axis=0)
        going &= is_open.any(axis=0)
    return float(called.mean())


def _last_look(scores: Floats, seeds: GrowingSeeds) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Grow the seeds, and mark rows with a winner and undecided rows. Cell 0 is the baseline."""
    lowest, highest = np.minimum.accumulate(scores), np.maximum.accumulate(scores)
    sums, squares = scores.cumsum(axis=0), np.square(scores).cumsum(axis=0)
    counts = np.full(scores.shape[1:], seeds.first_count)
    while True:
        total, squared, low, high = (
            np.take_along_axis(running, counts[None] - 1, 0)[0]
            for running in (sums, squares, lowest, highest)
        )
        with np.errstate(all="ignore"):
            sd = np.sqrt(((squared - total**2 / counts) / (counts - 1)).round(12).clip(min=0))
        cells = np.array([(total / counts).round(12), sd, counts, low, high])
        wins, is_open = _judged(cells[:, 1:], cells[:, :1], seeds.looks)
        grows = np.vstack([is_open.any(axis=0), is_open])
        top = np.argsort(-cells[0], axis=0)[:2]
        best, second = (np.take_along_axis(cells, index[None, None], 1) for index in top)
        open_at_the_top = _judged(best, second, seeds.looks)[1] & (top != 0).all(axis=0)
        np.put_along_axis(grows, top, np.take_along_axis(grows, top, 0) | open_at_the_top, 0)
        doubled = np.where(grows, np.minimum(2 * counts, seeds.most), counts)
        if (doubled == counts).all():
            return wins, is_open
        counts = doubled


def _judged(cells: Floats, others: Floats, looks: int) -> tuple[NDArray[np.bool_], ...]:
    """Each side is stacked as its mean, sd, number of seeds, lowest score and highest score."""
    one, other = Spread(*cells[:3]), Spread(*others[:3])
    both_solve = np.minimum(cells[3], others[3]) >= SUCCESS
    neither_solves = np.maximum(cells[4], others[4]) <= TIE_MARGIN
    level = (both_solve | neither_solves) & (np.minimum(one.seeds, other.seeds) > 1)
    level |= is_tied(one, other, ALL_EXAMPLES, TIE_MARGIN)
    called = adjusted(p_value(one, other), looks) <= SIGNIFICANCE
    return called & ~level, ~called & ~level


def main() -> None:
    heading = " | ".join(f"{one} v {other}" for one, other in SEEDS)
    print(f"False winners, with 1 comparison and with 19\n| Seeds score | {heading} |")
    for name, draw in POPULATIONS.items():
        shares = ([share_called(draw, draw, *n, count, SWEEPS) for count in (1, 19)] for n in SEEDS)
        print(f"| {name} |", " | ".join(f"{one:.1%}, {many:.1%}" for one, many in shares), "|")
    firsts = " | ".join(map(str, FIRST_SEEDS))
    print(f"The same after following every printed command, from so many seeds\n| | {firsts} |")
    for name, draw in POPULATIONS.items():
        shares = (
            [share_called_on_advice(draw, n, c, SWEEPS) for c in (1, 19)] for n in FIRST_SEEDS
        )
        print(f"| {name} |", " | ".join(f"{one:.1%}, {many:.1%}" for one, many in shares), "|")
    print(f"Power, with 1 comparison\n| True gap | {heading} |")
    for name, (cell, baseline) in GAPS.items():
        power = (share_called(cell, baseline, *seeds, 1, SWEEPS) for seeds in SEEDS)
        print(f"| {name} |", " | ".join(f"{share:.0%}" for share in power), "|")
    coverage_examples.print_tables(SWEEPS // 2)


if __name__ == "__main__":
    main()
