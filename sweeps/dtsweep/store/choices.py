"""Which examples a search chose its finalists on. That outlives the search, and goes in a pack."""

from collections.abc import Iterator
from dataclasses import replace

from dtcore.config.settings import COMMON, Settings
from dtsweep.store.records import Choice
from dtsweep.store.redaction import WITHHELD
from dtsweep.store.store import Store
from dtsweep.text.words import show


def all_choices(store: Store) -> list[Choice]:
    of_searches = (choice for name in store.search_names() for choice in choices_of(name, store))
    return list(dict.fromkeys((*of_searches, *store.choices())))


def choices_of(search: str, store: Store) -> Iterator[Choice]:
    """One for each finalist and each test of the objective, in every version of the sweep."""
    for cell in (cell for version in store.versions(search) for cell in version.cells):
        if cell.sample and cell.sample.parameters:
            task = (name for name, setting in COMMON.items() if setting.about.defines_task)
            decided = cell.values((*task, *cell.sample.parameters))
            values = tuple((name, show(value)) for name, value in decided.items())
            for objective in cell.objectives:
                yield Choice(search=search, values=values, selection=objective.selection)


def speaks_for(choice: Choice, run: Settings) -> bool:
    return all(show(run.value(name)) == value for name, value in choice.values)


def told_by(choice: Choice, run: Settings) -> Choice:
    """With the run's own value for any setting of the problem that a pack withheld."""
    options = choice.selection.options
    filled = tuple((name, run.value(name) if own == WITHHELD else own) for name, own in options)
    return replace(choice, selection=replace(choice.selection, options=filled))
