"""Everything that had a part in a run: its own data, its ancestors', and any search's objective."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Literal, NamedTuple

from dtcore.config import GENERATED, Settings
from dtcore.data import Selection, mixed_selections, training_selections
from dtcore.plugins.classes import PluginError
from dtsweep.datasets.catalog import Catalog
from dtsweep.store import identity, migrate
from dtsweep.store.records import Cell, Weights
from dtsweep.store.store import Store

ALIKE = ("problem", "model", "train_data")
"""A search speaks for another run only if they agree in these, and in all that it drew."""


class Lesson(NamedTuple):
    """Examples that a run was trained on, or by which its weights or its settings were chosen."""

    selection: Selection
    use: Literal["training", "validation", "objective"]
    whose: str
    """Words to go before the use, such as "its parent's"."""
    drawn_by: Settings | None = None
    """The run, if it drew these anew for each epoch. The selection then gives only their kind."""


class Choice(NamedTuple):
    """A stored search whose finalist has a run's settings, and one test of its objective."""

    search: str
    selection: Selection


class Ancestry:
    """Its methods take one run's settings, in which `init_from` is the parent's id."""

    def __init__(self, store: Store) -> None:
        self.store, self._settings_of = store, cache(self._read_settings)

    def line(self, settings: Settings) -> list[Settings]:
        """The run, its parent, and so on, as far as the store has their records."""
        parent = self._settings_of(settings.init_from) if settings.init_from else None
        return [settings, *(self.line(parent) if parent else ())]

    def root(self, settings: Settings) -> str | None:
        """The id of the earliest run whose weights it goes back to, if it has a parent."""
        parents = [each.init_from for each in self.line(settings) if each.init_from]
        return parents[-1] if parents else None

    def choices(self, settings: Settings) -> list[Choice]:
        """The objectives by which its settings, or an ancestor's, were chosen."""
        found = (
            Choice(search, objective.selection)
            for run in self.line(settings)
            for search, finalist in self._finalists
            if all(run.value(n) == finalist.settings.value(n) for n in _decided_in(finalist))
            for objective in finalist.objectives
        )
        return list(dict.fromkeys(found))

    def lessons(self, settings: Settings, weights: Weights) -> Iterator[Lesson]:
        """Its own and its ancestors'. Validation has no part in a run's own last weights."""
        for generation, run in enumerate(self.line(settings)):
            if not _can_be_built(run):
                continue
            whose = ("the run's", "its parent's", "an ancestor's")[min(generation, 2)]
            train, validation = training_selections(run)
            for selection in (train, *mixed_selections(run)):
                yield Lesson(selection, "training", whose, run if run.fresh_examples else None)
            if generation or weights == "best":
                yield Lesson(validation, "validation", whose)

    def gaps(self, settings: Settings) -> Iterator[str]:
        """Why some of its lessons cannot be known."""
        line = self.line(settings)
        if lost := line[-1].init_from:
            yield f"the store has no record of its ancestor {lost}"
        for run in (run for run in line if not _can_be_built(run)):
            yield f"an ancestor was trained on {run.problem}, which cannot be loaded"

    def replaced_data(self, run_id: str | None, catalog: Catalog) -> Iterator[str]:
        """Each data set whose name now stands for other data than this stored run's line had."""
        while run_id and (record := self.store.run(run_id).record()):
            settings = record.settings
            with suppress(PluginError):
                data = settings.data_source != GENERATED and catalog.run_fingerprint(settings)
                namings = (identity.run_id, migrate.earlier_run_id)
                if data and not record.origin and all(f(settings, data) != run_id for f in namings):
                    yield f'"{settings.data_source}" is no longer the data that {run_id} had'
            run_id = settings.init_from

    def _read_settings(self, run_id: str) -> Settings | None:
        record = self.store.run(run_id).record()
        return record.settings if record else None

    @cached_property
    def _finalists(self) -> list[tuple[str, Cell]]:
        return [
            (name, cell)
            for name in self.store.search_names()
            for version in self.store.versions(name)
            for cell in version.cells
            if cell.sample and cell.sample.parameters
        ]


def _decided_in(finalist: Cell) -> tuple[str, ...]:
    return (*ALIKE, *(finalist.sample.parameters if finalist.sample else ()))


def _can_be_built(run: Settings) -> bool:
    try:
        training_selections(run)
    except PluginError:
        return False
    return True
