"""Phrases that the sentences of the opening share."""

from dtsweep.analysis.groups import Group
from dtsweep.store.records import DEFAULT_ARM
from dtsweep.text.words import counted, p_text, qualified


def name_of(group: Group) -> str:
    """A search's winner goes by its study, because a sentence of its own gives its settings."""
    if not (sample := group.cell.sample):
        return group.label
    place = f"Sample #{sample.number}" if group.cell.place == DEFAULT_ARM else group.cell.place
    return qualified(group.sweep, place)


def at_start(it: str) -> str:
    """A cell's name keeps its case at the start of a sentence."""
    return "It" if it == "it" else it


def within(iterations: int | None) -> str:
    return f" within {counted(iterations, 'iteration')}" if iterations else ""


def chance(p_value: float) -> str:
    return f"(p = {p_text(p_value)})".replace("= <", "<")
