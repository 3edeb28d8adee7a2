"""Sentences on a search: what it chose, on what evidence, and which settings mattered."""

from collections.abc import Iterator

from dtsweep.analysis.importance import Importance, importance_in
from dtsweep.analysis.results import Results
from dtsweep.search import race
from dtsweep.search.winners import objective_of
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Cell, Finalist
from dtsweep.text.words import assignments, counted, listing, percent


def choice(cell: Cell, results: Results) -> Iterator[str]:
    """Say what the search chose for this cell, and how that scored on the objective."""
    if not isinstance(cell, Finalist) or not (score := cell.sample.score):
        return
    sample, samples = cell.sample, results.sweep.samples_of(cell.sample.study)
    values, others = assignments(cell.values(sample.parameters)), len(samples) - 1
    finished = sum(other.sample.state == "complete" for other in samples)
    among = f"{counted(len(samples), 'sample')}, of which {finished:,} trained to the end"
    if not values:
        yield "The search had no setting to choose for it."
    elif set(sample.guessed) == set(sample.parameters):
        beaten = f"the search found nothing better in {counted(others, 'other sample')}"
        yield f"The winner, {values}, is the guess from `start`" + (
            f": {beaten}." if others else "."
        )
    else:
        yield f"The search chose {values} from {among}."
        if guess := assignments(cell.values(sample.guessed)):
            yield f"That is the sample that tried {guess}, the guess from `start`."

    chose = counted(sample.seeds_scored, "seed")
    text = f"On the objective, it scored {score.text} with the {chose} that chose it"
    if not is_flattered(cell, results) and (fresh := objective_of(cell, results.store)):
        seeds = counted(len(cell.runs), "fresh seed")
        yield f"{text}, and {fresh.text} with the {seeds} that its results come from."
    else:
        yield f"On the objective, it scored {score.text} in the search, which is optimistic."


def what_mattered(cell: Cell, results: Results) -> Iterator[str]:
    samples = results.sweep.samples_of(cell.sample.study) if isinstance(cell, Finalist) else []
    if mattered := importance_in(samples).mattered:
        names = [name for name, _ in mattered]
        why = f"{'it' if len(names) == 1 else 'each'} helps to predict how held-out samples rank"
        yield f"In the search, {listing(names, 6)} mattered: {why}."


def importance_paragraph(importance: Importance, of_study: str) -> str:
    limit = "A search stops most samples early, so it takes an ablation to tell."
    if not importance.mattered:
        return (
            f"No setting{of_study} predicts how held-out samples rank, but any may matter. {limit}"
        )
    losses = [f"{100 * share:.0f} points without {name}" for name, share in importance.mattered]
    return (
        f"A model of the samples{of_study} predicts {importance.explained:.0%} of the variance in "
        f"the ranks of held-out ones. It loses {listing(losses, 8)}. Other settings may matter "
        f"too. {limit}"
    )


def is_flattered(winner: Finalist, results: Results) -> bool:
    """Whether the winner's seeds helped to choose it, as they did in earlier releases."""
    study = winner.sample.study
    rivals = [cell for cell in results.sweep.finalists if cell.sample.study == study]
    searched = {
        seed for cell in results.sweep.samples_of(winner.sample.study) for seed in cell.runs
    }
    return bool(searched & winner.runs.keys()) or (winner.stage == "confirm" and len(rivals) > 1)


def ties(results: Results) -> Iterator[str]:
    """Describe each study in which several of the best samples share the best objective."""
    for winner in (cell for cell in results.winners if not cell.sample.cost):
        samples = [cell.sample for cell in results.sweep.samples_of(winner.sample.study)]
        scores = {s.number: s.score for s in race.contenders(samples) if s.score}
        if tie := _tie(scores):
            yield f"Samples{f' of {winner.place}' if len(results.studies) > 1 else ''} {tie}"
            harder = "a harder" if max(scores.values()).accuracy > 0.5 else "an easier"
            yield f"To tell them apart, add {harder} size to search.objective.data."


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
