"""Sentences about a search whose winner did not simply have the best objective."""

from collections.abc import Iterator

from dtsweep.analysis.results import Results
from dtsweep.search.winners import objective_of
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Finalist
from dtsweep.text.words import listing, percent


def ties(results: Results) -> Iterator[str]:
    """Describe each study in which several samples, or finalists, share the best objective."""
    for winner in (cell for cell in results.winners if not cell.sample.cost):
        of_study = _of_study(winner, results)
        samples = [sample for _, sample in results.studies.get(winner.place, ())]
        scores = {s.number: s.score for s in samples if s.state == "complete" and s.score}
        in_search, on_fresh = _tie(scores), _tie(_scores_on_fresh_seeds(winner, results))
        if in_search and on_fresh:
            yield f"Samples{of_study} {in_search} On fresh seeds, {on_fresh}"
        elif in_search:
            yield f"Samples{of_study} {in_search}"
        elif on_fresh:
            yield f"On fresh seeds, samples{of_study} {on_fresh}"
        if in_search or on_fresh:
            harder = "a harder" if max(scores.values()).accuracy > 0.5 else "an easier"
            yield f"To tell them apart, add {harder} size to search.objective.data."


def overtaken(results: Results) -> Iterator[str]:
    """Describe each study in which the sample with the best objective lost on fresh seeds."""
    for winner in results.winners:
        won, fresh = winner.sample, _scores_on_fresh_seeds(winner, results)
        if not fresh or not won.score:
            continue
        samples = (cell.sample for cell in _finalists(winner, results))
        in_search = {sample.number: sample.score for sample in samples if sample.score}
        rival = max(fresh, key=lambda number: in_search[number].merit)
        if in_search[rival].merit > won.score.merit:
            yield (
                f"Sample #{rival}{_of_study(winner, results)} beat the winner, #{won.number}, in "
                f"the search, with {in_search[rival].text} against {won.score.text}. It lost on "
                f"fresh seeds, with {fresh[rival].text} against {fresh[won.number].text}."
            )


def _of_study(winner: Finalist, results: Results) -> str:
    return f" of {winner.place}" if len(results.studies) > 1 else ""


def _finalists(winner: Finalist, results: Results) -> list[Finalist]:
    confirmed = (cell for cell in results.sweep.finalists if cell.stage == "confirm")
    return [cell for cell in confirmed if cell.sample.study == winner.sample.study]


def _scores_on_fresh_seeds(winner: Finalist, results: Results) -> dict[int, Score]:
    scores = ((cell, objective_of(cell, results.store)) for cell in _finalists(winner, results))
    return {cell.sample.number: score for cell, score in scores if score}


def _tie(scores: dict[int, Score]) -> str | None:
    """Name the samples that share the best score, if several do, and say what breaks the tie."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    tied = [number for number in ranked if scores[number].merit == scores[ranked[0]].merit]
    if len(tied) < 2:
        return None
    best, second = scores[tied[0]], scores[tied[1]]
    text = f"{listing([f'#{number}' for number in sorted(tied)], 8)} tie at {best.text}"
    for metric, ahead, behind in (
        ("mean accuracy over iterations", best.mean_accuracy, second.mean_accuracy),
        ("accuracy by position", best.position_accuracy, second.position_accuracy),
    ):
        if ahead is not None and behind is not None and ahead != behind:
            values = f"{percent(ahead)} against {percent(behind)}"
            return f"{text}. The {metric} puts #{tied[0]} first, with {values}."
    return f"{text}. Nothing else tells #{tied[0]} from #{tied[1]}, so the earlier is first."
