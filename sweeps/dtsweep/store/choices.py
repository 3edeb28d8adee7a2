"""Remembering the examples on which a search chose its finalists.

A later test must not reuse those examples, so this record outlives the search and goes in a pack.
"""

from collections.abc import Iterator
from dataclasses import replace

from dtcore.config.settings import COMMON, Settings
from dtsweep.store.redaction import WITHHELD
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import SearchChoice
from dtsweep.text.words import show


def all_choices(store: Store) -> list[SearchChoice]:
    current = (choice for name in store.search_names() for choice in choices_of(name, store))
    return list(dict.fromkeys((*current, *store.choices())))


def choices_of(search: str, store: Store) -> Iterator[SearchChoice]:
    """Yield a choice for each finalist and each test of the objective, in every version."""
    task = [name for name, setting in COMMON.items() if setting.about.defines_task]
    for cell in (cell for version in store.versions(search) for cell in version.cells):
        if cell.sample and cell.sample.parameters:
            drawn = (name for name in cell.sample.parameters if name not in cell.variables)
            decided = cell.values((*task, *drawn, *cell.sample.from_variables))
            values = tuple((name, show(value)) for name, value in decided.items())
            for objective in cell.objectives:
                yield SearchChoice(search=search, values=values, selection=objective.selection)


def applies_to(choice: SearchChoice, run: Settings) -> bool:
    """Return whether the run has the very settings that the search chose."""
    return all(show(run.value(name)) == value for name, value in choice.values)


def fill_withheld(choice: SearchChoice, run: Settings) -> SearchChoice:
    """Return the choice with the run's value for each problem setting that a pack withheld."""
    options = tuple(
        (name, run.value(name) if value == WITHHELD else value)
        for name, value in choice.selection.options
    )
    return replace(choice, selection=replace(choice.selection, options=options))
