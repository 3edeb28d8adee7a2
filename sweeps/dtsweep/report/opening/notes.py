"""What a reader must know before trusting a sweep's figures. No run is left out silently."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from dtsweep.analysis.groups import Group
from dtsweep.analysis.results import Results
from dtsweep.report.opening.search import is_flattered, ties
from dtsweep.store.status import Trial, lost_weights_note
from dtsweep.text.words import counted, percent


@dataclass(frozen=True)
class Note:
    text: str
    details: tuple[str, ...] = ()


def notes(results: Results) -> list[Note]:
    return [*_on_trials(results), *_on_tests(results), *_on_machines(results.trials)]


def _on_trials(results: Results) -> Iterator[Note]:
    trials, sweep = results.trials, results.sweep
    retry = "" if results.is_running else " Run the sweep again to retry."
    for matching, what in (
        ([t for t in trials if t.state == "failed"], f"failed.{retry}"),
        ([t for t in trials if t.state == "diverged"], "diverged. Such a trial scores 0."),
        ([t for t in trials if not t.done and t.state != "failed"], "had not finished."),
    ):
        if matching:
            details = (f"{t.label}: {t.failure.error}" if t.failure else t.label for t in matching)
            yield Note(f"{counted(len(matching), 'trial')} {what}", tuple(details))
    if lost := lost_weights_note(trials):
        yield Note(lost)
    if pruned := sum(trial.state == "pruned" for trial in trials):
        yield Note(f"The search pruned {counted(pruned, 'trial')}.")
    if known := Counter(cell.place for cell in sweep.candidates if not cell.sample.drawn_here):
        text = f"The search knew of {counted(known.total(), 'sample')} from earlier ones."
        yield Note(text, tuple(f"{place}: {count:,}" for place, count in known.items()))
    if sweep.notices:
        runs = counted(len(sweep.notices), "run")
        yield Note(f"{runs} could not be used, in whole or in part.", sweep.notices)
    if sweep.studies and not sweep.searched:
        advice = "" if results.is_running else " Run it again to go on."
        yield Note(f"The search has not had all its samples.{advice}")
    elif sweep.studies.keys() - {cell.sample.study for cell in sweep.finalists}:
        advice = " Raise search.budget." if sweep.spec["search"].get("budget") else ""
        yield Note(f"A study has no winner, because none of its samples finished.{advice}")
    if any(is_flattered(winner, results) for winner in results.winners):
        text = (
            "The winner is shown on seeds that chose it, which flatters it. Run the search again."
        )
        yield Note(text)
    yield from map(Note, ties(results))
    for parent in dict.fromkeys(filter(None, (cell.settings.init_from for cell in sweep.cells))):
        tuned = [trial for trial in trials if trial.cell.settings.init_from == parent]
        text = f"{counted(len(tuned), 'trial')} started from the weights of {parent}."
        yield Note(text, tuple(f"{t.label}: from run {t.cell.parents[t.seed]}" for t in tuned))


def _on_tests(results: Results) -> Iterator[Note]:
    def note(groups: list[Group], what: str, detail: Callable[[Group], str]) -> Iterator[Note]:
        if groups:
            details = (f"{g.label} on {g.evaluation.name}: {detail(g)}" for g in groups)
            yield Note(f"In {counted(len(groups), 'result')}, {what}", tuple(details))

    yield from note(
        [group for group in results.groups if group.cut_short],
        "a seed was still changing when its test ended. More iterations may give another score.",
        lambda group: f"{counted(group.cut_short, 'seed')}, at iteration {group.cut_at:,}",
    )
    yield from note(
        [group for group in results.groups if any(result.left_out for result in group.measured)],
        "examples that a run was trained or chosen on are left out of its score.",
        lambda group: percent(group.seen or 0),
    )
    yield from note(
        [group for group in results.groups if group.scored_on_seen],
        "runs are scored on examples that they were trained or chosen on.",
        lambda group: percent(group.seen or 0),
    )
    yield from note(
        [group for group in results.groups if any(result.drifted for result in group.measured)],
        "an epoch's weights are from a second training, which rounded differently from the run.",
        lambda group: counted(sum(result.drifted for result in group.measured), "seed"),
    )
    yield from map(Note, results.sweep.unchecked)
    if any(len(group.scores) == 1 for group in results.groups):
        yield Note("Some figures rest on one seed. Another seed may give another result.")
    if any(group.evaluation.recorded for group in results.groups):
        text = "Imported runs show upstream's own curves, of the last epoch and its test examples."
        yield Note(text)


def _on_machines(trials: list[Trial]) -> Iterator[Note]:
    segments = [(t, segment) for t in trials if t.record for segment in t.record.segments]
    yield from map(Note, dict.fromkeys(w for _, segment in segments for w in segment.warnings))
    if len({s.precision for trial, s in segments if trial.cell.settings.precision == "auto"}) > 1:
        yield Note("`precision: auto` was not the same on all nodes.")
