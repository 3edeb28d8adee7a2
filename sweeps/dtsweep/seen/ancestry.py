"""The data that influenced a run: its own, its `init_from` ancestors', and search objectives."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import product
from typing import Literal, NamedTuple

from dtcore.config import Settings
from dtcore.config.settings import GENERATED
from dtcore.data import Selection, mixed_selections, training_selections
from dtcore.plugins.classes import PluginError
from dtsweep.store import ids, migrate
from dtsweep.store.catalog import Catalog
from dtsweep.store.choices import all_choices, applies_to, fill_withheld
from dtsweep.store.redaction import withheld_settings
from dtsweep.store.run_records import Weights
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import SearchChoice


class ExamplesUsed(NamedTuple):
    """Examples that a run was trained on, or by which its weights or its settings were chosen."""

    selection: Selection
    use: Literal["training", "validation", "objective"]
    whose: str
    """The words that come before `use` in a message, such as "its parent's"."""
    fresh_run: Settings | None = None
    """The run, if it drew fresh examples each epoch. `selection` then gives only their kind."""


class Ancestry:
    """Follows `init_from` through the store. In the settings it takes, that is the parent's id."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._settings_of = cache(self._read_settings)

    def lineage(self, settings: Settings) -> list[Settings]:
        """Return the run, its parent, and so on, as far as the store has their records."""
        parent = self._settings_of(settings.init_from) if settings.init_from else None
        return [settings, *(self.lineage(parent) if parent else ())]

    def root(self, settings: Settings) -> str | None:
        """Return the id of the run's earliest ancestor, or None if it has no parent."""
        parents = [run.init_from for run in self.lineage(settings) if run.init_from]
        return parents[-1] if parents else None

    def choices(self, settings: Settings) -> list[SearchChoice]:
        """Return the search objectives that chose the settings of the run or of an ancestor."""
        pairs = product(self._choices, self.lineage(settings))
        choices = (fill_withheld(choice, run) for choice, run in pairs if applies_to(choice, run))
        return list({(choice.search, choice.selection): choice for choice in choices}.values())

    def examples_used(self, settings: Settings, weights: Weights) -> Iterator[ExamplesUsed]:
        """Yield the training and validation examples of the run and of its ancestors."""
        for generation, run in enumerate(self.lineage(settings)):
            if not _can_load_problem(run):
                continue
            whose = ("the run's", "its parent's", "an ancestor's")[min(generation, 2)]
            train, validation = training_selections(run)
            fresh_run = run if run.fresh_examples else None
            for selection in (train, *mixed_selections(run)):
                yield ExamplesUsed(selection, "training", whose, fresh_run)
            if generation or weights == "best":  # Validation does not influence the last weights.
                yield ExamplesUsed(validation, "validation", whose)

    def gaps(self, settings: Settings) -> Iterator[str]:
        """Yield each reason why some of the examples that the run used cannot be known."""
        runs = self.lineage(settings)
        if missing := runs[-1].init_from:
            yield f"the store has no record of its ancestor {missing}"
        for run in runs:
            if not _can_load_problem(run):
                yield f"an ancestor was trained on {run.problem}, which cannot be loaded"

    def replaced_data(self, run_id: str | None, catalog: Catalog) -> Iterator[str]:
        """Yield a message for each data set that changed after this run or an ancestor used it."""
        while run_id and (record := self.store.run(run_id).record()):
            settings = record.settings
            with suppress(PluginError):
                data = settings.data_source != GENERATED and catalog.run_fingerprint(settings)
                if data and not record.origin and not _is_id_of(run_id, settings, data):
                    yield f'"{settings.data_source}" is no longer the data that {run_id} had'
            run_id = settings.init_from

    def _read_settings(self, run_id: str) -> Settings | None:
        record = self.store.run(run_id).record()
        return record.settings if record else None

    @cached_property
    def _choices(self) -> list[SearchChoice]:
        return all_choices(self.store)


def _is_id_of(run_id: str, settings: Settings, data: str) -> bool:
    possible = [ids.run_id(settings, data, fast=fast) for fast in (True, False)]
    possible.append(migrate.earlier_run_id(settings, data))
    return run_id.startswith(tuple(candidate[: ids.SHARED_PREFIX_LENGTH] for candidate in possible))


def _can_load_problem(run: Settings) -> bool:
    if withheld_settings(run.own):
        return False
    try:
        training_selections(run)
    except PluginError:
        return False
    return True
