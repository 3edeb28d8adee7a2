"""Tell before training whether a test repeats examples that a run is trained or chosen on."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from dtcore.config.settings import GENERATED
from dtcore.data import Indices, Selection
from dtcore.problems import CorpusProblem
from dtsweep.cells.blueprints import Blueprint
from dtsweep.seen.ancestry import ExamplesUsed
from dtsweep.seen.duplicates import Mask, may_share, repeats
from dtsweep.seen.unseen import STRAY_SHARE
from dtsweep.spec.document import Mistake
from dtsweep.store.catalog import Catalog, data_key
from dtsweep.store.measurements import Evaluation
from dtsweep.store.run_records import Weights


def examples_used_by(blueprint: Blueprint, weights: Weights) -> list[ExamplesUsed]:
    """List the examples that trained or chose these weights, or the cell's settings."""
    run, ancestry = blueprint.first_run(), blueprint.ancestry
    used = list(ancestry.examples_used(run, weights))
    if not blueprint.space:  # To hold a search to what other searches chose would narrow its space.
        for choice in ancestry.choices(run):
            whose = f"the search {choice.search}'s"
            used.append(ExamplesUsed(choice.selection, "objective", whose))
    return used


def overlap(test: Selection, used: Sequence[ExamplesUsed], catalog: Catalog) -> str | None:
    """Say which examples a test from a stored list repeats, if that is more than a few.

    Generated examples and passages of text repeat by chance, which no spec can avoid.
    """
    masks = [(examples, _known_repeats(test, examples, catalog)) for examples in used]
    count = int(np.any([mask for _, mask in masks if mask.any()], axis=0).sum())
    if count <= STRAY_SHARE * test.count:
        return None
    worst, _ = max(masks, key=lambda pair: pair[1].sum())
    what = f"{worst.whose} {worst.use} examples"
    return f"overlaps {what}: {count:,} of its {test.count:,} are not new to the run."


def unchecked_overlaps(
    blueprint: Blueprint, tests: Sequence[Evaluation], catalog: Catalog
) -> Iterator[Mistake]:
    """Warn where the examples of a run or its ancestors are not here to compare the tests with."""
    run, ancestry, source = blueprint.first_run(), blueprint.ancestry, blueprint.source
    missing = (
        f'{used.whose} data set "{used.selection.source}" is not in {catalog.root.name}'
        for used in examples_used_by(blueprint, "best")
        if (source or used.whose != "the run's")  # A run cannot even train without its data.
        and not catalog.fingerprint(used.selection)
        and any(may_share(test.selection, used.selection) for test in tests)
    )
    stored_run = next(iter(source.runs.values())) if source else run.init_from
    replaced, key = ancestry.replaced_data(stored_run, catalog), blueprint.origin("init_from")
    for cause in dict.fromkeys((*ancestry.gaps(run), *missing, *replaced)):
        yield key, f"has tests that may repeat training examples: {cause}."


def _known_repeats(test: Selection, used: ExamplesUsed, catalog: Catalog) -> Mask:
    other = used.selection
    if _is_stored(test, catalog) and _is_stored(other, catalog) and may_share(test, other):
        return repeats(test, used, catalog)
    if test.difficulty.size or data_key(test) != data_key(other) or catalog.find(data_key(test)):
        return np.zeros(0, dtype=bool)
    return np.isin(_indices(test), _indices(other))  # The list is not imported, so compare places.


@lru_cache(maxsize=16)
def _indices(window: Selection) -> Indices:
    return window.examples(np.empty((window.difficulty.largest, 0), dtype=np.uint8)).indices


def _is_stored(selection: Selection, catalog: Catalog) -> bool:
    is_drawn = selection.source == GENERATED or isinstance(selection.problem_object, CorpusProblem)
    return not is_drawn and catalog.holds(selection)
