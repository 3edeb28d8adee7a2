"""By simulation: how often the verdicts name a false winner, and how often they find a true one."""

from collections.abc import Callable

import numpy as np

from dtsweep.analysis.intervals import Floats, interval
from dtsweep.analysis.verdicts import SIGNIFICANCE, Spread, adjusted, p_value

Draw = Callable[[np.random.Generator, tuple[int, ...]], Floats]
SEEDS = ((3, 3), (4, 4), (8, 8), (16, 16), (3, 16), (16, 4))
"""Of each cell, and of the baseline."""
SWEEPS = 20_000


def _mixture(
    chance: float, good: tuple[float, float], bad: tuple[float, float]
) -> tuple[float, Draw]:
    """Seeds that succeed with this chance, and score uniformly within `good` or `bad`."""

    def draw(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        succeeds = rng.random(shape) < chance
        return np.where(succeeds, rng.uniform(*good, shape), rng.uniform(*bad, shape))

    return (chance * sum(good) + (1 - chance) * sum(bad)) / 2, draw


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
    "90% of seeds succeed, against 30%": tuple(_mixture(c, (1, 1), (0, 0))[1] for c in (0.9, 0.3)),
}


def share_called(
    cell: Draw, baseline: Draw, seeds: int, baseline_seeds: int, comparisons: int, sweeps: int
) -> float:
    """The share of sweeps in which any of the cells gets a verdict against the baseline."""
    rng = np.random.default_rng(0)
    cells, other = (
        Spread(scores.mean(axis=0).round(12), scores.std(axis=0, ddof=1).round(12), len(scores))
        for scores in (
            cell(rng, (seeds, comparisons, sweeps)),
            baseline(rng, (baseline_seeds, 1, sweeps)),
        )
    )
    return float((adjusted(p_value(cells, other)) <= SIGNIFICANCE).any(axis=0).mean())


def coverage(
    method: Callable[[Floats], tuple[Floats, Floats]], population: str, seeds: int, sweeps: int
) -> float:
    """How often an interval holds the true mean."""
    mean, draw = POPULATIONS[population]
    low, high = method(draw(np.random.default_rng(0), (seeds, sweeps)))
    return float(np.mean((low <= mean) & (mean <= high)))


def main() -> None:
    heading = " | ".join(f"{one} v {other}" for one, other in SEEDS)
    print(f"False winners, with 1 comparison and with 19\n| Seeds score | {heading} |")
    for name, (_, draw) in POPULATIONS.items():
        rates = ([share_called(draw, draw, *n, count, SWEEPS) for count in (1, 19)] for n in SEEDS)
        print(f"| {name} |", " | ".join(f"{one:.1%}, {many:.1%}" for one, many in rates), "|")
    print(f"Power, with 1 comparison\n| True gap | {heading} |")
    for name, (cell, baseline) in GAPS.items():
        power = (share_called(cell, baseline, *seeds, 1, SWEEPS) for seeds in SEEDS)
        print(f"| {name} |", " | ".join(f"{share:.0%}" for share in power), "|")
    least = min(
        coverage(interval, name, seeds, SWEEPS)
        for name in POPULATIONS
        for seeds in (2, 3, 5, 10, 20)
    )
    print(f"The interval of final_low and final_high holds the mean in at least {least:.1%}.")


if __name__ == "__main__":
    main()
