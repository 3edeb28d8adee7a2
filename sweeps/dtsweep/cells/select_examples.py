"""Choose the examples that an entry of `evaluate` or `probes` asks for."""

from dataclasses import replace

from dtcore.config import Settings
from dtcore.data import Selection, split_selections
from dtcore.problems import problem_of
from dtcore.problems.base import Stream
from dtcore.problems.difficulty import Difficulty, Size, Span, Window
from dtsweep.spec.field_types import NextPuzzles
from dtsweep.spec.schema import MeasurementSpec
from dtsweep.store.catalog import Catalog
from dtsweep.text.words import show

GENERATED_EXAMPLES = 1000


def select_examples(
    entry: MeasurementSpec, settings: Settings, stream: Stream, catalog: Catalog
) -> tuple[Selection, str]:
    """Return the examples, and words for them to use in a name."""
    source = entry.data_source or settings.data_source
    tested = settings.changed(data_source=source, **entry.stated(["loops"]))
    problem, validation = problem_of(settings), split_selections(tested)[1]
    if entry.data is None and validation.is_from_a_list:
        selection = _held_out(tested, entry.examples, catalog)
        name = selection.difficulty.in_words(problem)
        if selection.skip:
            is_validation = selection.stream == "validation"
            name = f"validation examples of {name}" if is_validation else f"held-out {name}"
    else:
        difficulty = _difficulty(entry, settings, validation.difficulty)
        selection = replace(validation.at(difficulty), stream=stream, skip=0)
        if isinstance(difficulty, Window):
            count = difficulty.length
        else:
            count = (catalog.count(selection) if selection.part else None) or GENERATED_EXAMPLES
        selection = replace(selection, count=entry.examples or count)
        is_next = isinstance(entry.data, NextPuzzles)
        name = f"the next {count:,}" if is_next else difficulty.in_words(problem)
    return selection, f"{name} with loops {show(tested.loops)}" if tested.loops else name


def _difficulty(entry: MeasurementSpec, settings: Settings, default: Difficulty) -> Difficulty:
    match entry.data:
        case int(size):
            return Size(size)
        case (start, stop):
            return Window(start, stop)
        case NextPuzzles(count):
            return Window(settings.train_data, settings.train_data + count)
        case Span():
            return entry.data
    return default


def _held_out(settings: Settings, count: int | None, catalog: Catalog) -> Selection:
    """Choose stored examples that are like the training examples, but new to the run.

    They are a test list of the same size, or what training left of its list, or the window that
    follows. If none of those has enough, they are the validation examples.
    """
    train, validation = split_selections(settings)
    test = replace(validation, stream="test", skip=0, count=count or validation.count)
    stored, used = catalog.count(test), max(train.count, validation.skip + validation.count)
    if test.part != train.part:
        if stored:
            return replace(test, count=count or stored)
    elif test.difficulty.size:
        if used + test.count <= (catalog.count(train) or 0):
            return replace(test, skip=used)
    elif used + test.count <= settings.train_data:
        return replace(test, skip=used)
    elif not stored or settings.train_data + test.count <= stored:
        return test.at(Window(settings.train_data, settings.train_data + test.count))
    return replace(validation, count=test.count)
