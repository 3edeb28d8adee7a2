"""Which examples of a stored list a test takes when it names no `data`."""

from dataclasses import replace

from dtcore.config import Settings
from dtcore.data import Selection, split_selections
from dtcore.problems.difficulty import Window
from dtsweep.store.catalog import Catalog


def held_out(settings: Settings, count: int | None, catalog: Catalog) -> Selection:
    """The nearest to the training examples that the run has not met, if there are enough.

    Those are a test list of the same size, or what training left of its own list, or the window
    that follows. Failing all three, they are the validation examples.
    """
    train, validation = split_selections(settings)
    test = replace(validation, stream="test", skip=0, count=count or validation.count)
    stored, used = catalog.count(test), train.count + validation.count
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
