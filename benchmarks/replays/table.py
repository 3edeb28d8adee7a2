"""A table of training curves, as one replay of a search sees it."""

from pathlib import Path

import numpy as np

from dtsweep.store.scores import Floats

OTHER_CHOICE = 1.0
"""The squared distance between two values of a setting whose values have no order."""


class Table:
    """Of several seeds, a random half may be trained, and the rest give the true worth."""

    def __init__(self, file: Path, replay: int) -> None:
        with np.load(file) as stored:
            self.points, scores = stored["points"], stored["scores"].astype(float)
            self.choices = stored.get("choices", np.zeros(self.points.shape[1], int)).tolist()
        self.replay, self.epochs = replay, scores.shape[2]
        rng = np.random.default_rng(replay)
        seeds = rng.permutation(scores.shape[1])
        searched, held_out = np.array_split(seeds, 2) if len(seeds) > 1 else (seeds, seeds)
        self.seeds = len(searched)
        self.curves = np.array([runs[rng.permutation(searched)] for runs in scores])
        """`[points, seeds, epochs]`. A search that uses one seed gets the first."""
        self.worst = float(np.nanmin(scores[..., -1]))
        self.worths = np.nan_to_num(scores[:, held_out, -1], nan=self.worst).mean(axis=1)
        self._unused = np.ones(len(self.points), bool)

    def take_nearest(self, proposed: list[float]) -> int | None:
        """Return the nearest point that this search has not had. A choice is given by its index."""
        if not self._unused.any():
            return None
        counts = np.array(self.choices)
        other_choice = OTHER_CHOICE * (np.floor(self.points * counts) != proposed)
        distances: Floats = np.where(counts, other_choice, (self.points - proposed) ** 2).sum(
            axis=1
        )
        point = int(np.where(self._unused, distances, np.inf).argmin())
        self._unused[point] = False
        return point

    def rank(self, point: int | None) -> int:
        return 1 + int(np.sum(self.worths > self._worth(point)))

    def regret(self, point: int | None) -> float:
        return float(self.worths.max() - self._worth(point))

    def _worth(self, point: int | None) -> float:
        """A search that has chosen nothing is given the median point's."""
        return float(np.median(self.worths) if point is None else self.worths[point])
