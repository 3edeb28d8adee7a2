"""Which examples a search chose its finalists on. That outlives the search, and goes in a pack."""

from collections.abc import Iterator
from dataclasses import replace

from dtcore.config import Settings
from dtsweep.store.records import Choice
from dtsweep.store.store import Store
from dtsweep.store.withholding import WITHHELD
from dtsweep.words import show

ALIKE = ("problem", "model", "train_data")
"""A search speaks for another run only if they agree in these, and in all that it drew."""


def all_choices(store: Store) -> list[Choice]:
    of_searches = (choice for name in store.search_names() for choice in choices_of(name, store))
    return list(dict.fromkeys((*of_searches, *store.choices())))


def choices_of(search: str, store: Store) -> Iterator[Choice]:
    """One for each finalist and each test of the objective, in every version of the sweep."""
    for cell in (cell for version in store.versions(search) for cell in version.cells):
        if cell.sample and cell.sample.parameters:
            decided = cell.values((*ALIKE, *cell.sample.parameters))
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
