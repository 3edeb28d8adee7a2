"""The id of a study, and going on with a stored one.

A new study's id is a hash of all that decides its samples and their scores, however the spec says
it. A stored study keeps the id that it has, for as long as the spec would draw the same samples.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dtsweep.cells.array_data import with_layouts
from dtsweep.cells.blueprints import SpecValueError, expand
from dtsweep.cells.build import build_cell
from dtsweep.cells.init_from import with_parents
from dtsweep.search.studies import Study, studies_of
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.load import LoadedSpec
from dtsweep.store.ids import NEVER_IN_AN_ID, digest, measurement_id
from dtsweep.store.records import Candidate
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.user_code.reuse import what_changed


def named(studies: Sequence[Study], loaded: LoadedSpec, store: Store) -> list[Study]:
    sweep = loaded.spec.name
    ids = [_unspoilt(*each, sweep, store) for each in zip(studies, _ids(studies), strict=True)]
    begun = {each for each in ids if store.samples(sweep, each)}
    stored = dict(_stored_ids(loaded, store, studies[0], begun)) if len(begun) < len(ids) else {}
    return [
        replace(study, id=key if key in begun else stored.get(key, key))
        for study, key in zip(studies, ids, strict=True)
    ]


def _unspoilt(study: Study, key: str, sweep: str, store: Store) -> str:
    """A study begins anew if a user's code would no longer train its samples' runs."""

    def is_stale(cell: Candidate) -> bool:
        stored = (store.run(run_id) for run_id in cell.runs.values() if run_id)
        return any(what_changed(run, cell.settings, study.catalog) for run in stored)

    while any(map(is_stale, store.samples(sweep, key))):
        key = digest([key])
    return key


def _ids(studies: Sequence[Study]) -> list[str]:
    """Arms that are alike in all but their names are numbered."""
    uses, ids = Counter[str](), []
    for definition in map(_definition, studies):
        ids.append(digest([definition, uses[definition]]))
        uses[definition] += 1
    return ids


def _definition(study: Study) -> str:
    """With more samples, it is still the same study."""
    search, space = study.search, study.space
    left_out = {each.name for each in space.parameters if not each.when} | {*NEVER_IN_AN_ID}
    corners = []
    for corner in space.corners_of("other settings"):
        cell = build_cell(corner, (), study.catalog, objective=search.objective, tests=False)
        run, idle = cell.settings, left_out | {*cell.net.unused}
        settings = {name: value for name, value in run.flat().items() if name not in idle}
        data, tests = study.catalog.run_fingerprint(run), [each.id for each in cell.objectives]
        corners.append([settings, run.code, run.depends_on, data, tests])
    method = [search.sampler, search.seed, search.cost, search.objective.metric, study.rungs(2**20)]
    runs = [list(study.seeds), list(study.template.parents.values())]
    more = [*study.blueprint.formulas.items(), *search.where, *["anew"] * (not search.remember)]
    return digest([corners, [*map(vars, space.parameters)], study.guesses, method, runs, *more])


def _stored_ids(
    loaded: LoadedSpec, store: Store, like: Study, taken: set[str]
) -> Iterator[tuple[str, str]]:
    """For each study of the sweep's stored specs: the id that it would get now, and its own.

    The objective may be written in other ways, so the samples' tests must speak for it.
    """
    name = loaded.spec.name
    for sweep in reversed([*store.versions(name)]):
        if not sweep.studies.keys() - taken:
            continue
        try:
            before = loaded.as_it_was(sweep.spec)
            blueprints = with_layouts(expand(before, Ancestry(store)), before, like.catalog)
            studies = studies_of(before, with_parents(blueprints, before, store), like.catalog)
            same = {"objective": like.search.objective}
            studies = [
                replace(each, search=each.search.model_copy(update=same)) for each in studies
            ]
            for study, now, own in zip(studies, _ids(studies), sweep.studies, strict=True):
                samples = store.samples(name, own) if own not in taken else []
                if samples and all(_would_repeat(study, each) for each in samples):
                    yield now, own
        except (UserError, SpecValueError, ValueError):  # It needs classes that are gone.
            continue


def _would_repeat(study: Study, stored: Candidate) -> bool:
    """Whether the sample's values still come to its runs and its tests, so that nothing moved."""
    now = study.sample(0, stored.values(stored.sample.parameters))
    own, its = ((c.runs, len(c.objectives), c.sample.metric) for c in (now, stored))
    if own != its:
        return False
    for test, then in zip(now.objectives, stored.objectives, strict=True):
        data = study.catalog.fingerprint(replace(test.selection, code=then.selection.code))
        if measurement_id(test, data or "", now.settings) != then.id:
            return False
    return True


def bring_up_to_date(study: Study, sweep: str, store: Store) -> None:
    """Give stored samples the arm's present name and settings, and drop those that cannot run."""
    for cell in store.samples(sweep, study.id):
        sample = cell.sample
        drawn = cell.values(sample.parameters)
        if sample.state in ("failed", "running") and study.refusal(drawn):
            store.sample_file(sweep, cell).unlink()
        elif (now := replace(study.sample(sample.number, drawn), sample=sample)) != cell:
            store.save_sample(sweep, now)
