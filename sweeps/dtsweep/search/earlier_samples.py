"""What a new study is told of the samples that earlier ones have tried."""

from dataclasses import replace
from typing import Any

from dtsweep.cells.blueprints import Blueprint, SpecValueError
from dtsweep.search.studies import Study
from dtsweep.search.winners import objective_of
from dtsweep.store.ids import as_declared
from dtsweep.store.records import Candidate
from dtsweep.store.store import Store


def remembered(study: Study, sweep: str, store: Store) -> list[Candidate]:
    """The stored samples that lie in its space and have its objective, until it has its own."""
    if not study.search.remember or any(c.sample.is_own for c in store.samples(sweep, study.id)):
        return []
    stored = store.all_samples()
    if same := [cell for cell in stored if cell.sample.study == study.id]:
        stored = [cell for cell in same if not cell.sample.is_own]  # It is to draw the same again.
    found: dict[tuple[str | None, ...], Candidate] = {}
    for cell in filter(None, (_adopted(study, each) for each in stored)):
        runs = tuple(cell.runs.values())
        if runs not in found or _epochs(cell) > _epochs(found[runs]):
            found[runs] = cell
    return [
        replace(cell, sample=replace(cell.sample, number=number, remembered=_epochs(cell)))
        for number, cell in enumerate(found[runs] for runs in sorted(found, key=str))
    ]


def _adopted(study: Study, stored: Candidate) -> Candidate | None:
    """The sample as this study would have had it."""
    then, space = stored.sample, study.space
    if then.state not in ("complete", "pruned", "diverged"):
        return None
    drawn: dict[str, Any] = space.draw(lambda each: stored.settings.value(each.name))
    if any(drawn[each.name] not in each for each in space.used_for(drawn)):
        return None
    if not _has_same_settings(study.blueprint.drawn(drawn), stored) or study.refusal(drawn):
        return None
    cell = study.sample(0, drawn)
    own, its = ((c.runs, [test.id for test in c.objectives]) for c in (cell, stored))
    if own == its and (cell.sample.metric, cell.sample.cost) == (then.metric, then.cost):
        at_a_rung = max(then.scores, default=0) in study.rungs(cell.settings.epochs)
        if then.state != "pruned" or at_a_rung:
            return replace(cell, sample=replace(cell.sample, state=then.state, scores=then.scores))
    elif not cell.sample.cost and (score := objective_of(cell, study.blueprint.ancestry.store)):
        scores = {cell.settings.epochs: score}  # From its tests, with fewer seeds or a new metric.
        if then.state == "complete":
            return replace(cell, sample=replace(cell.sample, state="complete", scores=scores))
    return None


def _has_same_settings(blueprint: Blueprint, stored: Candidate) -> bool:
    """A quick check, which passes over most samples of other searches without building a net."""
    try:
        settings = blueprint.settings()
    except SpecValueError:
        return False
    if settings.classes != stored.settings.classes:
        return False
    # These two can be written in several ways that lead to the same runs.
    now, then = (replace(run, init_from=None, code="") for run in (settings, stored.settings))
    return as_declared(now) == as_declared(then)


def _epochs(cell: Candidate) -> int:
    return max(cell.sample.scores, default=0)
