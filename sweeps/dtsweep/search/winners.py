"""Reading a search's winners, and their scores on the objective, from its records."""

from collections.abc import Sequence

from dtsweep.store.scores import Score
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Candidate, Finalist


def winners(cells: Sequence[Finalist], store: Store) -> list[Finalist]:
    """Return each study's winner: with a cost, the point of its front with the best objective.

    An earlier release stored several finalists, and chose by their seeds of the stage `confirm`.
    """
    best: dict[str, tuple[Score, Finalist]] = {}
    for cell in cells:
        score = objective_of(cell, store) if cell.stage == "confirm" else cell.sample.score
        if score and (cell.sample.study not in best or score > best[cell.sample.study][0]):
            best[cell.sample.study] = score, cell
    return [cell for _, cell in best.values()]


def objective_of(cell: Finalist | Candidate, store: Store) -> Score | None:
    """Return the mean objective, once every seed has ended. A seed that diverged scores 0."""
    scores = []
    for trial in trials_of([cell], store):
        results = [trial.measured.get(test.name) for test in cell.objectives]
        if trial.state == "diverged":
            scores.append(score_of_diverged(cell))
        elif all(results):
            scores.append(Score.mean([r.score(cell.sample.metric) for r in results if r]))
        else:
            return None
    return Score.mean(scores)


def score_of_diverged(cell: Finalist | Candidate) -> Score:
    metric = cell.sample.metric
    return Score.mean([test.score([0] * test.iterations, [0], metric) for test in cell.objectives])
