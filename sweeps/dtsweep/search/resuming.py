"""Going on with a stored study whose spec was edited in ways that do not matter to it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dtsweep.datasets.catalog import Catalog
from dtsweep.errors import UserError
from dtsweep.grid.blueprints import expand
from dtsweep.grid.layouts import with_layouts
from dtsweep.grid.parents import with_parents
from dtsweep.search.studies import Study, sample_of, studies_of
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.load import LoadedSpec
from dtsweep.store.store import Store


def as_stored(studies: Sequence[Study], loaded: LoadedSpec, store: Store) -> list[Study]:
    """Each study, under the id of a stored one with the same essence if its own has no samples."""
    name = loaded.spec.name
    begun = [
        next((each for each in study.and_as_it_was() if store.samples(name, each.id)), None)
        for study in studies
    ]
    if all(begun):
        return list(filter(None, begun))
    own = {study.id for study in begun if study}
    earlier = {
        each.id: each
        for each in _earlier_studies(loaded, store, studies[0].catalog)
        if each.id not in own and store.samples(name, each.id)
    }
    return [found or _adopted(study, earlier) for study, found in zip(studies, begun, strict=True)]


def _adopted(study: Study, earlier: dict[str, Study]) -> Study:
    """It takes the one that it goes on with out of `earlier`."""
    for form in study.and_as_it_was():
        alike = [each for each in earlier.values() if each.essence == form.essence]
        if alike:
            nearest = min(alike, key=lambda each: each.template.place != study.template.place)
            return replace(form, stored_as=earlier.pop(nearest.id).id)
    return study


def _earlier_studies(loaded: LoadedSpec, store: Store, catalog: Catalog) -> Iterator[Study]:
    """Those that the sweep's stored specs began. An id that still fits shows that nothing moved."""
    for sweep in store.versions(loaded.spec.name):
        try:
            before = loaded.as_it_was(sweep.spec)
            blueprints = (
                with_parents(
                    with_layouts(expand(before, Ancestry(store)), before, catalog), before, store
                )
                if sweep.studies
                else []
            )
            studies = studies_of(before, blueprints, catalog)
            yield from [
                f for each in studies for f in each.and_as_it_was() if f.id in sweep.studies
            ]
        except (UserError, ValueError):  # It needs classes that the spec no longer has.
            continue


def bring_up_to_date(study: Study, sweep: str, store: Store) -> None:
    """Give stored samples the arm's present name and settings, and drop those that cannot run."""
    for cell in store.samples(sweep, study.id):
        sample = sample_of(cell)
        drawn = cell.values(sample.parameters)
        if sample.state in ("failed", "running") and study.refusal(drawn):
            store.sample_file(sweep, cell).unlink()
        elif (now := replace(study.sample(sample.number, drawn), sample=sample)) != cell:
            store.save_sample(sweep, now)
