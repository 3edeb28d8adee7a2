"""What `plan` says of tests whose examples had a part in making the run."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from dtcore.config.settings import GENERATED
from dtcore.data import Indices, Selection
from dtcore.problems import CorpusProblem
from dtsweep.cells.blueprints import Blueprint
from dtsweep.seen.ancestry import ExamplesUsed
from dtsweep.seen.contents import Mask, may_share, repeats
from dtsweep.seen.unseen import STRAYS
from dtsweep.spec.document import Mistake
from dtsweep.store.catalog import Catalog, key_of
from dtsweep.store.records import Evaluation, Weights


def known_lessons(blueprint: Blueprint, weights: Weights) -> list[ExamplesUsed]:
    """A search is not held to what other searches chose, which would narrow its space."""
    run, ancestry = blueprint.first_run(), blueprint.ancestry
    choices = () if blueprint.space else ancestry.choices(run)
    chosen_on = (
        ExamplesUsed(c.selection, "objective", f"the search {c.search}'s") for c in choices
    )
    return [*ancestry.lessons(run, weights), *chosen_on]


def overlap(test: Selection, lessons: Sequence[ExamplesUsed], catalog: Catalog) -> str | None:
    """What a test from a stored list repeats, if that is more than a few strays.

    Generated examples and passages repeat by chance, which no spec can avoid.
    """
    masks = ((lesson, _known_repeats(test, lesson, catalog)) for lesson in lessons)
    found = [(lesson, mask) for lesson, mask in masks if mask.any()]
    count = int(np.any([mask for _, mask in found], axis=0).sum())
    if count <= STRAYS * test.count:
        return None
    most, _ = max(found, key=lambda pair: pair[1].sum())
    what = f"{most.whose} {most.use} examples"
    return f"overlaps {what}: {count:,} of its {test.count:,} are not new to the run."


def unchecked(
    blueprint: Blueprint, tests: Sequence[Evaluation], catalog: Catalog
) -> Iterator[Mistake]:
    """Warnings of lessons that the tests cannot be compared with."""
    run, ancestry = blueprint.first_run(), blueprint.ancestry
    own = () if blueprint.borrows else ("the run's",)  # Nothing runs while those are missing.
    missing = (
        f'{lesson.whose} data set "{lesson.selection.source}" is not in {catalog.root.name}'
        for lesson in known_lessons(blueprint, "best")
        if lesson.whose not in own
        and not catalog.fingerprint(lesson.selection)
        and any(may_share(test.selection, lesson.selection) for test in tests)
    )
    stored = next(iter(blueprint.borrows.runs.values())) if blueprint.borrows else run.init_from
    replaced = ancestry.replaced_data(stored, catalog)
    for cause in dict.fromkeys((*ancestry.gaps(run), *missing, *replaced)):
        yield (
            blueprint.origin("init_from"),
            f"has tests that may repeat training examples: {cause}.",
        )


def _known_repeats(test: Selection, lesson: ExamplesUsed, catalog: Catalog) -> Mask:
    other = lesson.selection
    if _is_listed(test, catalog) and _is_listed(other, catalog) and may_share(test, other):
        return repeats(test, lesson, catalog)
    if test.difficulty.size or key_of(test) != key_of(other) or catalog.find(key_of(test)):
        return np.zeros(0, dtype=bool)
    return np.isin(_places(test), _places(other))  # Until the list is imported, these must do.


@lru_cache(maxsize=16)
def _places(window: Selection) -> Indices:
    return window.examples(np.empty((window.difficulty.largest, 0), dtype=np.uint8)).indices


def _is_listed(chosen: Selection, catalog: Catalog) -> bool:
    drawn = chosen.source == GENERATED or isinstance(chosen.maker, CorpusProblem)
    return not drawn and catalog.holds(chosen)
