"""The simulations of `coverage` that draw the test's examples as well as the seeds."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dtsweep.analysis.groups import SUCCESS
from dtsweep.analysis.verdicts import ExampleSpread, Spread, adjusted, is_tied, p_value
from dtsweep.store.scores import SIGNIFICANCE, TIE_MARGIN, Floats

Mask = NDArray[np.bool_]
Answers = Callable[[np.random.Generator, Floats, int], Mask]
"""A function from the difficulties, `[sweeps, 1, examples]`, and the number of seeds to which
answers of one cell are right, `[sweeps, seeds, examples]`."""

EXAMPLES = (1, 2, 5, 10, 20, 50, 200, 1000)
SEEDS = (3, 5, 16)
SWEEPS_AT_ONCE = 250
GAP = TIE_MARGIN + 0.001


def _random_examples(accuracy: float) -> Answers:
    """All of a cell's seeds solve the same examples, which are not those of another cell."""

    def answers(rng: np.random.Generator, difficulty: Floats, seeds: int) -> Mask:
        return np.repeat(rng.random(difficulty.shape) < accuracy, seeds, axis=1)

    return answers


def _easiest(accuracy: float, sd: float = 0, failing: float = 0) -> Answers:
    """Each seed solves the easiest examples, up to an accuracy of its own, unless it fails."""

    def answers(rng: np.random.Generator, difficulty: Floats, seeds: int) -> Mask:
        shape = len(difficulty), seeds, 1
        return difficulty < rng.normal(accuracy, sd, shape) * (rng.random(shape) >= failing)

    return answers


def _mixed(rng: np.random.Generator, difficulty: Floats, seeds: int) -> Mask:
    """An answer depends on the example, the cell's affinity for it, the seed and chance."""
    sweeps, _, examples = difficulty.shape
    affinity, skill = rng.normal(0, 0.3, difficulty.shape), rng.normal(0, 0.05, (sweeps, seeds, 1))
    return difficulty + affinity < skill + rng.random((sweeps, seeds, examples), np.float32)


EQUAL = {
    "each cell solves its own half": _random_examples(0.5),
    "each cell solves its own 90%": _random_examples(0.9),
    "the easiest 60% ± 5": _easiest(0.6, 0.05),
    "all or nothing": _easiest(1, failing=0.5),
    "a mixture of causes": _mixed,
}
UNEQUAL = {
    "the easiest 60%, against 62.1%": (_easiest(0.6), _easiest(0.6 + GAP)),
    "the easiest 60% ± 1, against 62.1% ± 1": (_easiest(0.6, 0.01), _easiest(0.6 + GAP, 0.01)),
    "its own 97.9%, against 100%": (_random_examples(1 - GAP), _easiest(1)),
    "100% with 3 seeds in 10 failing, against 100%": (_easiest(1, failing=0.3), _easiest(1)),
    "60% with half of the seeds failing, against 60%": (_easiest(0.6, failing=0.5), _easiest(0.6)),
}
"""Pairs whose typical seeds differ by just over the margin, or by far more."""
GAPS = {
    "92% ± 7 against 0%": (_easiest(0.92, 0.07), _easiest(0)),
    "the easiest 44% ± 1 against 40% ± 1": (_easiest(0.44, 0.01), _easiest(0.4, 0.01)),
    "its own 44% against 40%": (_random_examples(0.44), _random_examples(0.4)),
}


def shares_called(
    cell: Answers, baseline: Answers, seeds: int, examples: int, comparisons: int, sweeps: int
) -> tuple[float, float]:
    """Return the share of sweeps that name any winner, and the share of tied comparisons."""
    rng, winners, ties = np.random.default_rng(0), [], []
    for _ in range(sweeps // SWEEPS_AT_ONCE):
        difficulty = rng.random((SWEEPS_AT_ONCE, 1, examples))
        answers = np.array([cell(rng, difficulty, seeds) for _ in range(comparisons)])
        others = baseline(rng, difficulty, seeds)[None]
        scores = np.array(np.broadcast_arrays(answers.mean(axis=3), others.mean(axis=3)))
        one, other = (
            Spread(side.mean(axis=2).round(12), side.std(axis=2, ddof=1).round(12), seeds)
            for side in scores
        )
        spread = ExampleSpread((answers.mean(axis=2) - others.mean(axis=2)).var(axis=2), examples)
        alike = (scores.min(axis=(0, 3)) >= SUCCESS) | (scores.max(axis=(0, 3)) <= TIE_MARGIN)
        tied = is_tied(one, other, spread, TIE_MARGIN) & ~alike
        significant = adjusted(p_value(one, other, spread)) <= SIGNIFICANCE
        winners.append((significant & ~tied & ~alike).any(axis=0))
        ties.append(tied)
    return float(np.mean(winners)), float(np.mean(ties))


def print_tables(sweeps: int) -> None:
    def table(title: str, shares: Callable[[str, int], float], names: list[str]) -> None:
        print(f"{title}, by the test's examples\n| | {' | '.join(map(str, EXAMPLES))} |")
        for name in names:
            print(f"| {name} |", " | ".join(f"{shares(name, n):.1%}" for n in EXAMPLES), "|")

    def false_winners(name: str, examples: int) -> float:
        answers = EQUAL[name]
        return max(shares_called(answers, answers, n, examples, 1, sweeps)[0] for n in SEEDS)

    def among_many(name: str, examples: int) -> float:
        return shares_called(EQUAL[name], EQUAL[name], 8, examples, 19, sweeps // 5)[0]

    def false_ties(name: str, examples: int) -> float:
        return max(shares_called(*UNEQUAL[name], n, examples, 1, sweeps)[1] for n in SEEDS)

    def power(name: str, examples: int) -> float:
        return shares_called(*GAPS[name], 5, examples, 1, sweeps)[0]

    table(f"False winners, at worst over {SEEDS} seeds", false_winners, [*EQUAL])
    table("False winners, with 8 seeds and 19 comparisons", among_many, [*EQUAL])
    table(f"False ties, at worst over {SEEDS} seeds", false_ties, [*UNEQUAL])
    table("Power, with 5 seeds", power, [*GAPS])
