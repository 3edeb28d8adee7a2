"""What a reader must know before trusting a sweep's figures. No run is left out silently."""

from collections.abc import Iterator
from dataclasses import dataclass

from dtsweep.analysis.tables import Results
from dtsweep.store.status import Trial
from dtsweep.words import counted, percent


@dataclass(frozen=True)
class Note:
    text: str
    details: tuple[str, ...] = ()


def notes(results: Results) -> list[Note]:
    trials, sweep, found = results.trials, results.sweep, []

    def about(chosen: list[Trial], what: str) -> None:
        if chosen:
            details = (f"{t.label}: {t.failure.error}" if t.failure else t.label for t in chosen)
            found.append(Note(f"{counted(len(chosen), 'trial')} {what}", tuple(details)))

    about([t for t in trials if t.state == "failed"], "failed. Run the sweep again to retry.")
    about([t for t in trials if t.state == "diverged"], "diverged. Such a trial scores 0.")
    about([t for t in trials if not t.done and t.state != "failed"], "had not finished.")
    if pruned := sum(trial.state == "pruned" for trial in trials):
        found.append(Note(f"The search pruned {counted(pruned, 'trial')}."))
    if sweep.notices:
        left_out = counted(len(sweep.notices), "run")
        found.append(Note(f"{left_out} could not be used, in whole or in part.", sweep.notices))
    if sweep.studies and not sweep.searched:
        found.append(Note("The search has not had all its samples. Run it again to go on."))
    if any(cell.stage == "best" for cell in sweep.cells):
        text = "The winner is shown on the seeds that chose it, which flatters it. Add `confirm`."
        found.append(Note(text))
    found += _overtaken(results)
    if any(len(group.scores) == 1 for group in results.groups):
        found.append(Note("Some figures rest on one seed. Another seed may give another result."))
    if any(group.evaluation.recorded for group in results.groups):
        text = "Imported runs show upstream's own curves, of the last epoch and its test examples."
        found.append(Note(text))

    segments = [segment for trial in trials if trial.record for segment in trial.record.segments]
    found += map(
        Note, dict.fromkeys(warning for segment in segments for warning in segment.warnings)
    )
    automatic = [t.record for t in trials if t.record and t.cell.settings.precision == "auto"]
    if len({segment.precision for record in automatic for segment in record.segments}) > 1:
        found.append(Note("`precision: auto` was not the same on all nodes."))
    return found


def _overtaken(results: Results) -> Iterator[Note]:
    """Each study in which the sample with the best objective lost on fresh seeds."""
    finalists = [
        (group, sample, sample.score.accuracy)
        for group in results.groups
        if (sample := group.cell.sample) and sample.score and group.scores
        if group.cell.stage == "confirm" and group.evaluation is group.cell.evaluations[0]
    ]
    for won, sample, score in (each for each in finalists if results.contends(each[0])):
        own = (each for each in finalists if each[1].study == sample.study)
        lost, rival, its_score = max(own, key=lambda each: each[2])
        if its_score > score:
            yield Note(
                f"Sample #{rival.number} beat the winner, #{sample.number}, in the search, with "
                f"{percent(its_score)} against {percent(score)}. It lost on fresh seeds, with "
                f"{percent(lost.mean)} against {percent(won.mean)}."
            )
