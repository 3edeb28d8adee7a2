"""Giving each study its id, and resuming stored studies.

A new study's id is a hash of all that decides its samples and their scores, however the spec says
it. A stored study keeps the id that it has, for as long as the spec would draw the same samples.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dtsweep.cells.blueprints import SpecValueError, expand
from dtsweep.cells.build import build_cell
from dtsweep.cells.data_defaults import with_data_defaults
from dtsweep.cells.init_from import with_parents
from dtsweep.search.studies import Study, studies_of
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.load import LoadedSpec
from dtsweep.store.ids import NEVER_IN_AN_ID, digest, measurement_id
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Candidate
from dtsweep.text.errors import UserError
from dtsweep.user_code.reuse import what_changed


def with_study_ids(studies: Sequence[Study], loaded: LoadedSpec, store: Store) -> list[Study]:
    """Return the studies with their ids."""
    sweep = loaded.spec.name
    ids = [_past_stale(*pair, sweep, store) for pair in zip(studies, _ids(studies), strict=True)]
    begun = {study_id for study_id in ids if store.samples(sweep, study_id)}
    if len(begun) < len(ids):
        stored = dict(_stored_ids(loaded, store, studies[0], begun))
        ids = [new if new in begun else stored.get(new, new) for new in ids]
    return [replace(study, id=study_id) for study, study_id in zip(studies, ids, strict=True)]


def _past_stale(study: Study, study_id: str, sweep: str, store: Store) -> str:
    """Move on to a new id if a user's code has changed so that it would train other runs."""

    def is_stale(cell: Candidate) -> bool:
        runs = (store.run(run_id) for run_id in cell.runs.values() if run_id)
        return any(what_changed(run, cell.settings, study.catalog) for run in runs)

    while any(map(is_stale, store.samples(sweep, study_id))):
        study_id = digest([study_id])
    return study_id


def _ids(studies: Sequence[Study]) -> list[str]:
    """Hash each study. Arms that differ only in their names get different ids, by their order."""
    uses, ids = Counter[str](), []
    for definition in map(_definition, studies):
        ids.append(digest([definition, uses[definition]]))
        uses[definition] += 1
    return ids


def _definition(study: Study) -> str:
    """Hash what decides the samples. Their number is left out, so that a study can be extended."""
    search, space = study.search, study.space
    always_drawn = {parameter.name for parameter in space.parameters if not parameter.when}
    corners = []
    for corner in space.corners_of("other settings"):
        cell = build_cell(corner, (), study.catalog, objective=search.objective, tests=False)
        run = cell.settings
        left_out = {*always_drawn, *NEVER_IN_AN_ID, *cell.net.unused}
        settings = {name: value for name, value in run.flat().items() if name not in left_out}
        tests = [test.id for test in cell.objectives]
        data = study.catalog.run_fingerprint(run)
        corners.append([settings, run.code, run.depends_on, data, tests])
    method = [search.sampler, search.seed, search.cost, search.objective.metric, study.rungs(2**20)]
    runs = [list(study.seeds.first), list(study.template.parents.values())]
    extra = [*study.blueprint.formulas.items(), *search.where]
    if not search.remember:
        extra.append("anew")
    return digest([corners, [*map(vars, space.parameters)], study.guesses, method, runs, *extra])


def _stored_ids(
    loaded: LoadedSpec, store: Store, current: Study, taken: set[str]
) -> Iterator[tuple[str, str]]:
    """For each study in the sweep's stored specs, yield the id it would get now and its stored id.

    An objective can be written in several ways. So each study is hashed with the `current` study's
    objective, and its stored samples must show that they were tested on the same one.
    """
    name, catalog = loaded.spec.name, current.catalog
    objective = {"objective": current.search.objective}
    for sweep in reversed([*store.versions(name)]):
        if not sweep.studies.keys() - taken:
            continue
        try:
            old = loaded.earlier_version(sweep.spec)
            blueprints = with_data_defaults(expand(old, Ancestry(store)), old, catalog)
            studies = [
                replace(study, search=study.search.model_copy(update=objective))
                for study in studies_of(old, with_parents(blueprints, old, store)[0], catalog)
            ]
            for study, new_id, stored_id in zip(studies, _ids(studies), sweep.studies, strict=True):
                samples = store.samples(name, stored_id) if stored_id not in taken else []
                if samples and all(_would_repeat(study, cell) for cell in samples):
                    yield new_id, stored_id
        except (UserError, SpecValueError, ValueError):  # The old spec needs classes that are gone.
            continue


def _would_repeat(study: Study, stored: Candidate) -> bool:
    """Whether the sample's values still lead to the same runs and the same tests."""
    cell = study.sample(0, stored.drawn)
    new, old = ((c.first_runs, len(c.objectives), c.sample.metric) for c in (cell, stored))
    if new != old:
        return False
    for test, old_test in zip(cell.objectives, stored.objectives, strict=True):
        data = study.catalog.fingerprint(replace(test.selection, code=old_test.selection.code))
        if measurement_id(test, data or "", cell.settings) != old_test.id:
            return False
    return True


def update_stored_samples(study: Study, sweep: str, store: Store) -> None:
    """Give stored samples the arm's current name and settings, and drop those that cannot run."""
    for cell in store.samples(sweep, study.id):
        sample, drawn = replace(cell.sample, seeds=len(cell.first_runs)), cell.drawn
        if sample.state in ("failed", "running") and study.refusal(drawn):
            store.sample_file(sweep, cell).unlink()
        elif (updated := study.candidate(drawn, sample)) != cell:
            store.save_sample(sweep, updated)
