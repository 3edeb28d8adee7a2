"""Which settings of a search mattered, judged by predicting samples that the model has not seen.

The model is kernel ridge regression with one kernel for each setting, and it predicts a sample's
rank in its study. Each sample is held out in turn. A setting mattered if it predicts what the other
settings leave unexplained, better than it does when the samples are shuffled.

This can show that a setting matters, and never that it does not: most samples stop early, and a
search seldom tries the values that it has found to be bad. An ablation measures an effect.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dtsweep.store.scores import SIGNIFICANCE, Floats
from dtsweep.store.sweep_records import Candidate, Sample

FEWEST_SAMPLES, MOST_SAMPLES = 10, 400
LENGTH_SCALE = 0.35
"""Of a numeric setting's kernel, where its values are ranked from 0 to 1."""
RIDGE = 1.0
SHUFFLES = 2000


class Importance(NamedTuple):
    explained: float = 0
    """The share of the variance of held-out ranks that all the settings predict together."""
    mattered: tuple[tuple[str, float], ...] = ()
    """Each setting that mattered, with the part of that share that is lost without it."""


def importance_in(cells: Sequence[Candidate]) -> Importance:
    ended = [cell for cell in cells if cell.sample.state not in ("running", "failed")]
    ended = ended[:MOST_SAMPLES]
    standings = [_standing(cell.sample) for cell in ended]
    order = {standing: place for place, standing in enumerate(sorted(set(standings)))}
    return importance([cell.drawn for cell in ended], [order[standing] for standing in standings])


def importance(drawn: Sequence[dict[str, Any]], scores: Sequence[float]) -> Importance:
    names = list(dict.fromkeys(name for values in drawn for name in values))
    if len(drawn) < FEWEST_SAMPLES or len(set(scores)) < 2 or not names:
        return Importance()
    ranks = np.array(pd.Series(scores).rank() - (len(scores) + 1) / 2, dtype=np.float64)
    kernels = {name: _kernel([values.get(name) for values in drawn]) for name in names}
    whole = sum(kernels.values(), np.zeros((len(drawn),) * 2))
    explained = float(_explained(_held_out_errors(whole), ranks))
    rng, mattered = np.random.default_rng(0), []
    for name, kernel in kernels.items():
        errors_without = _held_out_errors(whole - kernel)
        lost = explained - float(_explained(errors_without, ranks))
        unexplained, errors = errors_without @ ranks, _held_out_errors(kernel)
        shuffled = rng.permuted(np.tile(unexplained[:, None], SHUFFLES), axis=0)
        as_good = np.sum(_explained(errors, shuffled) >= _explained(errors, unexplained))
        p_value = (as_good + 1) / (SHUFFLES + 1)
        if min(explained, lost) > 0 and p_value * len(names) <= SIGNIFICANCE:
            mattered.append((name, min(lost, explained)))
    return Importance(max(0, explained), tuple(sorted(mattered, key=lambda pair: -pair[1])))


def _standing(sample: Sample) -> tuple[int, int, tuple[float, ...]]:
    """Scores after different epochs cannot be compared, so a sample that got further is ahead."""
    if sample.state == "diverged" or sample.score is None:
        return 0, 0, ()
    if sample.state == "pruned":
        return 1, sample.epochs_done, sample.score.rank
    return 2, 0, sample.score.rank


def _kernel(values: list[Any]) -> Floats:
    """Numbers are alike if their ranks are near, and other values only if they are equal."""
    is_number = np.array([type(value) in (int, float) for value in values])
    labels = np.array(list(map(str, values)))
    numbers = [value if type(value) in (int, float) else np.nan for value in values]
    places = pd.Series(numbers).rank(pct=True).to_numpy()
    nearness = np.exp(-0.5 * ((places[:, None] - places) / LENGTH_SCALE) ** 2)
    return np.where(is_number[:, None] & is_number, nearness, labels[:, None] == labels)


def _held_out_errors(kernel: Floats) -> Floats:
    """Return the matrix that turns targets into the errors of predicting each from the others."""
    inverse = np.linalg.inv(kernel + 1 + RIDGE * np.eye(len(kernel)))  # The 1 fits their mean.
    return np.asarray(inverse / np.diag(inverse)[:, None])


def _explained(errors: Floats, targets: Floats) -> Floats:
    return np.asarray(1 - np.mean((errors @ targets) ** 2, axis=0) / np.var(targets, axis=0))
