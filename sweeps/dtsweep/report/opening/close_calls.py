"""Sentences about a search whose winner did not simply have the best objective."""

from collections.abc import Iterator

from dtsweep.analysis.tables import Results
from dtsweep.search.winners import objective_of
from dtsweep.store.records import Finalist
from dtsweep.store.scores import Score
from dtsweep.text.words import listing, percent


def ties(results: Results) -> Iterator[str]:
    """Each study in which several samples share the best objective, or its finalists do."""
    for winner in (cell for cell in results.winners if not cell.sample.cost):
        of = _of(winner, results)
        samples = [sample for _, sample in results.studies.get(winner.place, ())]
        scores = {s.number: s.score for s in samples if s.state == "complete" and s.score}
        first, again = _tie(scores), _tie(_on_fresh_seeds(winner, results))
        if first:
            yield f"Samples{of} {first}" + (f" On fresh seeds, {again}" if again else "")
        elif again:
            yield f"On fresh seeds, samples{of} {again}"
        if first or again:
            size = "a harder" if max(scores.values()).accuracy > 0.5 else "an easier"
            yield f"To tell them apart, add {size} size to search.objective.data."


def overtaken(results: Results) -> Iterator[str]:
    """Each study in which the sample with the best objective lost on fresh seeds."""
    for winner in results.winners:
        fresh, won = _on_fresh_seeds(winner, results), winner.sample
        finalists = (cell.sample for cell in _finalists(winner, results))
        before = {each.number: each.score for each in finalists if each.score}
        if not fresh or not won.score:
            continue
        rival = max(fresh, key=lambda number: before[number].merit)
        if before[rival].merit > won.score.merit:
            yield (
                f"Sample #{rival}{_of(winner, results)} beat the winner, #{won.number}, in the "
                f"search, with {before[rival].text} against {won.score.text}. It lost on "
                f"fresh seeds, with {fresh[rival].text} against {fresh[won.number].text}."
            )


def _of(winner: Finalist, results: Results) -> str:
    return f" of {winner.place}" if len(results.studies) > 1 else ""


def _finalists(winner: Finalist, results: Results) -> list[Finalist]:
    confirmed = (cell for cell in results.sweep.finalists if cell.stage == "confirm")
    return [cell for cell in confirmed if cell.sample.study == winner.sample.study]


def _on_fresh_seeds(winner: Finalist, results: Results) -> dict[int, Score]:
    scores = ((cell, objective_of(cell, results.store)) for cell in _finalists(winner, results))
    return {cell.sample.number: score for cell, score in scores if score}


def _tie(scores: dict[int, Score]) -> str | None:
    """The samples that share the top, by their numbers, and what puts one of them first."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    tied = [number for number in ranked if scores[number].merit == scores[ranked[0]].merit]
    if len(tied) < 2:
        return None
    best, second = scores[tied[0]], scores[tied[1]]
    said = f"{listing([f'#{number}' for number in sorted(tied)], 8)} tie at {best.text}"
    for words, own, its in (
        ("mean accuracy over iterations", best.mean_accuracy, second.mean_accuracy),
        ("accuracy by position", best.position_accuracy, second.position_accuracy),
    ):
        if own is not None and its is not None and own != its:
            scored = f"with {percent(own)} against {percent(its)}"
            return f"{said}. The {words} puts #{tied[0]} first, {scored}."
    return f"{said}. Nothing else tells #{tied[0]} from #{tied[1]}, so the earlier is first."
