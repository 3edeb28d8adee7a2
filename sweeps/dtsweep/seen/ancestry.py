"""Everything that had a part in a run: its own data, its ancestors', and any search's objective."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Literal, NamedTuple

from dtcore.config import Settings
from dtcore.config.settings import GENERATED
from dtcore.data import Selection, mixed_selections, training_selections
from dtcore.plugins.classes import PluginError
from dtsweep.store import ids, migrate
from dtsweep.store.catalog import Catalog
from dtsweep.store.choices import all_choices, speaks_for, told_by
from dtsweep.store.records import Choice, Weights
from dtsweep.store.redaction import withheld_among
from dtsweep.store.store import Store


class ExamplesUsed(NamedTuple):
    """Examples that a run was trained on, or by which its weights or its settings were chosen."""

    selection: Selection
    use: Literal["training", "validation", "objective"]
    whose: str
    """Words to go before the use, such as "its parent's"."""
    drawn_by: Settings | None = None
    """The run, if it drew these anew for each epoch. The selection then gives only their kind."""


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
        line = self.line(settings)
        found = (
            told_by(each, run) for each in self._choices for run in line if speaks_for(each, run)
        )
        return list({(each.search, each.selection): each for each in found}.values())

    def lessons(self, settings: Settings, weights: Weights) -> Iterator[ExamplesUsed]:
        """Its own and its ancestors'. Validation has no part in a run's own last weights."""
        for generation, run in enumerate(self.line(settings)):
            if not _can_be_built(run):
                continue
            whose = ("the run's", "its parent's", "an ancestor's")[min(generation, 2)]
            train, validation = training_selections(run)
            for selection in (train, *mixed_selections(run)):
                yield ExamplesUsed(
                    selection, "training", whose, run if run.fresh_examples else None
                )
            if generation or weights == "best":
                yield ExamplesUsed(validation, "validation", whose)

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
                if data and not record.origin and not _is_id_of(run_id, settings, data):
                    yield f'"{settings.data_source}" is no longer the data that {run_id} had'
            run_id = settings.init_from

    def _read_settings(self, run_id: str) -> Settings | None:
        record = self.store.run(run_id).record()
        return record.settings if record else None

    @cached_property
    def _choices(self) -> list[Choice]:
        return all_choices(self.store)


def _is_id_of(run_id: str, settings: Settings, data: str) -> bool:
    possible = [ids.run_id(settings, data, fast=fast) for fast in (True, False)]
    possible.append(migrate.earlier_run_id(settings, data))
    return run_id.startswith(tuple(each[: ids.SHARED_PREFIX] for each in possible))


def _can_be_built(run: Settings) -> bool:
    if withheld_among(run.own):
        return False
    try:
        training_selections(run)
    except PluginError:
        return False
    return True
