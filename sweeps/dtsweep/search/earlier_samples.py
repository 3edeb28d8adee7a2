"""`search.remember`: starting a new study with the samples that earlier studies have tried."""

from dataclasses import replace

from dtsweep.cells.blueprints import Blueprint, SpecValueError
from dtsweep.search.studies import Study
from dtsweep.search.winners import objective_of
from dtsweep.store.ids import canonical_settings
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Candidate


def remembered_samples(study: Study, sweep: str, store: Store) -> list[Candidate]:
    """Return the stored samples that fit the study's space and objective, unless it has begun."""
    if not study.search.remember or any(
        c.sample.drawn_here for c in store.samples(sweep, study.id)
    ):
        return []
    stored = store.all_samples()
    if same_study := [cell for cell in stored if cell.sample.study == study.id]:
        # Another sweep ran this study. With the same start, it draws the same samples again.
        stored = [cell for cell in same_study if not cell.sample.drawn_here]
    longest: dict[tuple[str | None, ...], Candidate] = {}
    for cell in filter(None, (_as_sample_of(study, earlier) for earlier in stored)):
        run_ids = tuple(cell.runs.values())
        if run_ids not in longest or _epochs(cell) > _epochs(longest[run_ids]):
            longest[run_ids] = cell
    return [
        replace(cell, sample=replace(cell.sample, number=number, remembered=_epochs(cell)))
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
    cell = study.sample(0, drawn)
    scores = old.scores
    if _scoring(cell) != _scoring(stored):
        # With fewer seeds or another metric, the score can be computed from the stored tests.
        score = None if cell.sample.cost else objective_of(cell, study.blueprint.ancestry.store)
        if old.state != "complete" or not score:
            return None
        scores = {cell.settings.epochs: score}
    elif old.state == "pruned" and _epochs(stored) not in study.rungs(cell.settings.epochs):
        return None
    return replace(cell, sample=replace(cell.sample, state=old.state, scores=scores))


def _scoring(cell: Candidate) -> object:
    """Return everything that the sample's scores depend on."""
    return cell.runs, [test.id for test in cell.objectives], cell.sample.metric, cell.sample.cost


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


def _epochs(cell: Candidate) -> int:
    return max(cell.sample.scores, default=0)
