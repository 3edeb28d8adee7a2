"""`search.remember`: starting new studies with the samples that earlier studies have tried.

No study may gain an edge by it. Each ends with as many samples as the others, and under a budget
it pays for those that it takes in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from dtsweep.cells.blueprints import Blueprint, SpecValueError
from dtsweep.search.studies import Study
from dtsweep.search.winners import objective_of
from dtsweep.store.ids import canonical_settings
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Candidate, Pace

MOST_OF_A_BUDGET = 0.5


def with_earlier_samples(studies: Sequence[Study], sweep: str, store: Store) -> list[Study]:
    """Return the studies with their `remembered` and `head_start`."""
    if not studies or not studies[0].search.remember:
        return list(studies)
    begun = {s.id: cells for s in studies if (cells := store.samples(sweep, s.id))}
    taken = {n: [c for c in cells if not c.sample.drawn_here] for n, cells in begun.items()}
    stored = store.all_samples() if len(begun) < len(studies) else []
    found = {s.id: list(_affordable(s, stored, store)) for s in studies if s.id not in begun}
    # A study that has begun cannot give any back. One that finds fewer than it has draws more.
    head_start = max(map(len, taken.values())) if begun else min(map(len, found.values()))
    most = head_start if studies[0].search.samples else None
    remembered = taken | {study_id: cells[:most] for study_id, cells in found.items()}
    return [replace(s, remembered=tuple(remembered[s.id]), head_start=head_start) for s in studies]


def stored_pace(cell: Candidate, store: Store) -> Pace:
    """Return the pace at which the sample's runs were trained, whichever sweep did it."""
    records = filter(None, (store.run(run_id).record() for run_id in cell.runs.values() if run_id))
    seconds = [epoch.seconds for record in records for epoch in record.history]
    return Pace(fmean(seconds) if seconds else 0, 0)


def _affordable(study: Study, stored: Sequence[Candidate], store: Store) -> Iterator[Candidate]:
    """Yield fitting samples for as long as they cost, in the budget's unit, no more than half."""
    allowed = MOST_OF_A_BUDGET * (3600 * study.hours if study.hours else study.epochs_allowed)
    spent = 0.0
    for cell in _fitting_samples(study, stored):
        pace = stored_pace(cell, store) if study.hours else None
        spent += cell.sample.seeds * cell.sample.epochs_done * (pace.epoch if pace else 1)
        if spent > allowed:
            return
        yield replace(cell, sample=replace(cell.sample, pace=pace))


def _fitting_samples(study: Study, stored: Sequence[Candidate]) -> list[Candidate]:
    """Return the samples that fit the study's space and objective, in no order of merit."""
    if same_study := [cell for cell in stored if cell.sample.study == study.id]:
        # Another sweep ran this study. With the same start, it draws the same samples again.
        stored = [cell for cell in same_study if not cell.sample.drawn_here]
    longest: dict[tuple[str | None, ...], Candidate] = {}
    for cell in filter(None, (_as_sample_of(study, earlier) for earlier in stored)):
        run_ids = tuple(cell.runs.values())
        if run_ids not in longest or cell.sample.epochs_done > longest[run_ids].sample.epochs_done:
            longest[run_ids] = cell
    return [
        replace(
            cell, sample=replace(cell.sample, number=number, remembered=cell.sample.epochs_done)
        )
        for number, cell in enumerate(longest[run_ids] for run_ids in sorted(longest, key=str))
    ]


def _as_sample_of(study: Study, stored: Candidate) -> Candidate | None:
    """Rebuild a stored sample as one of this study, or return None if it does not fit."""
    old = stored.sample
    if old.state not in ("complete", "pruned", "diverged"):
        return None
    drawn = study.space.draw(lambda parameter: stored.value(parameter.name))
    if any(drawn[parameter.name] not in parameter for parameter in study.space.used_for(drawn)):
        return None
    if not _has_same_settings(study.blueprint.drawn(drawn), stored) or study.refusal(drawn):
        return None
    cell = study.sample(-1, drawn)
    scores = old.scores
    if _scoring(cell) != _scoring(stored):
        # With fewer seeds or another metric, the score can be computed from the stored tests.
        score = None if cell.sample.cost else objective_of(cell, study.blueprint.ancestry.store)
        if old.state != "complete" or not score:
            return None
        scores = {cell.settings.epochs: score}
    elif old.state == "pruned" and old.epochs_done not in study.stops(cell.settings):
        return None
    return replace(cell, sample=replace(cell.sample, state=old.state, scores=scores))


def _scoring(cell: Candidate) -> object:
    """Return everything that the sample's scores depend on."""
    tests = [test.id for test in cell.objectives]
    return cell.first_runs, tests, cell.sample.metric, cell.sample.cost


def _has_same_settings(blueprint: Blueprint, stored: Candidate) -> bool:
    """Rule out most samples of other searches quickly, without building a net."""
    try:
        settings = blueprint.settings()
    except SpecValueError:
        return False
    if settings.classes != stored.settings.classes:
        return False
    # `init_from` and `code` can be written in several ways that lead to the same runs.
    new, old = (replace(run, init_from=None, code="") for run in (settings, stored.settings))
    return canonical_settings(new) == canonical_settings(old)
