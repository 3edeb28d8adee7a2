"""Phrases that the sentences of the opening share."""

from collections.abc import Sequence

from dtsweep.analysis.groups import Group
from dtsweep.store.sweep_records import DEFAULT_ARM
from dtsweep.text.words import counted, p_text, percent, with_sweep_name


def name_of(group: Group) -> str:
    """Name a cell. A search's winner goes by its study, as another sentence gives its settings."""
    if not (sample := group.cell.sample):
        return group.label
    place = f"Sample #{sample.number}" if group.cell.place == DEFAULT_ARM else group.cell.place
    return with_sweep_name(group.sweep, place)


def capitalised(it: str) -> str:
    """Capitalise "it" to start a sentence. A cell's name keeps its case."""
    return "It" if it == "it" else it


def within(iterations: int | None) -> str:
    return f" within {counted(iterations, 'iteration')}" if iterations else ""


def so_far(groups: Sequence[Group]) -> str:
    return ", so far" if any(group.unfinished for group in groups) else ""


def score_on_test(group: Group) -> str:
    return f"{percent(group.mean)} on {group.evaluation.name}{within(group.cut_at)}"


def score_range(low: float, high: float) -> str:
    return percent(low) if percent(low) == percent(high) else f"{percent(low)} to {percent(high)}"


def p_in_brackets(p_value: float) -> str:
    return f"(p = {p_text(p_value)})".replace("= <", "<")
