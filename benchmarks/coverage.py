"""How often the report's 95% interval holds the true mean, beside Student's, by simulation."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from dtsweep.analysis.intervals import Floats, interval

Draw = Callable[[np.random.Generator, tuple[int, int]], Floats]
SEEDS = (2, 3, 5, 10, 20)


def _mixture(
    chance: float, good: tuple[float, float], bad: tuple[float, float]
) -> tuple[float, Draw]:
    """Seeds that succeed with this chance, and score uniformly within `good` or `bad`."""

    def draw(rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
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


def student(scores: Floats) -> tuple[Floats, Floats]:
    half = stats.t.ppf(0.975, len(scores) - 1) * scores.std(axis=0, ddof=1) / len(scores) ** 0.5
    return scores.mean(axis=0) - half, scores.mean(axis=0) + half


def coverage(
    method: Callable[[Floats], tuple[Floats, Floats]], population: str, seeds: int, sweeps: int
) -> float:
    mean, draw = POPULATIONS[population]
    low, high = method(draw(np.random.default_rng(0), (seeds, sweeps)))
    return float(np.mean((low <= mean) & (mean <= high)))


def main() -> None:
    print("| Seeds score |", " | ".join(f"{n} seeds" for n in SEEDS), "|")
    for name in POPULATIONS:
        pairs = ([coverage(m, name, n, 20_000) for m in (interval, student)] for n in SEEDS)
        print(f"| {name} |", " | ".join(f"{exact:.1%} ({t:.0%})" for exact, t in pairs), "|")


if __name__ == "__main__":
    main()
