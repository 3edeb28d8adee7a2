"""Decides which of a test's examples one run is scored on.

The driver, which has the data sets, finds the test examples that are in the run's fixed data. The
worker adds those among the run's fresh examples, because generating them again takes a while.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dtcore.config import Settings
from dtcore.config.settings import GENERATED
from dtcore.data import Examples
from dtsweep.seen.ancestry import Ancestry, ExamplesUsed
from dtsweep.seen.duplicates import Mask, hashes_of, is_among, may_share, repeats
from dtsweep.seen.fresh_examples import can_regenerate_exactly, regenerate
from dtsweep.store.catalog import Catalog
from dtsweep.store.measurements import Evaluation

STRAY_SHARE = 0.01
"""Up to this share, a test's seen examples are stray duplicates, and not a mistake in the spec."""
MIN_UNSEEN = 20
"""Seen examples are left out only if this many remain, or at least half of the test."""


@dataclass(frozen=True, eq=False)
class SeenExamples:
    """Which examples of one test one run has seen."""

    mask: Mask
    """The examples that are known to be seen so far."""
    pending: tuple[Settings, ...] = ()
    """The runs, among this one and its ancestors, whose fresh examples the worker must check."""
    approximate: tuple[Settings, ...] = ()
    """The runs whose fresh examples cannot be generated again exactly."""
    exact: bool = True
    """If False, the mask marks about the right number of examples, but perhaps the wrong ones."""

    def with_fresh_examples(self, run: Settings, examples: Examples) -> "SeenExamples":
        repeated = is_among(hashes_of(examples), map(hashes_of, regenerate(run)))
        exact = self.exact and not (run in self.approximate and repeated.any())
        return replace(self, mask=self.mask | repeated, exact=exact)

    def split(self, test: Evaluation, examples: Examples) -> tuple[float, Mask]:
        """Return the share of the examples that were seen, and a mask of the examples to score."""
        seen = self
        for run in self.pending:
            seen = seen.with_fresh_examples(run, examples)
        enough_remain = (~seen.mask).sum() >= min(MIN_UNSEEN, len(examples) / 2)
        leave_out = test.repeats == "left out" and seen.exact and enough_remain
        return float(seen.mask.mean()), ~seen.mask if leave_out else np.ones_like(seen.mask)


def seen_by(
    settings: Settings, test: Evaluation, ancestry: Ancestry, catalog: Catalog
) -> SeenExamples:
    mask = np.zeros(test.selection.count, dtype=bool)
    fresh_runs = []
    for used in possible_overlaps(test, ancestry.examples_used(settings, test.checkpoint)):
        if used.fresh_run and used.selection.source == GENERATED:
            if used.fresh_run not in fresh_runs:
                fresh_runs.append(used.fresh_run)
        elif catalog.holds(used.selection):  # `plan` has warned about any missing data set.
            mask |= repeats(test.selection, used, catalog)
    pending = tuple(run for run in fresh_runs if run.problem == settings.problem)
    seen = SeenExamples(
        mask, pending, tuple(run for run in fresh_runs if not can_regenerate_exactly(run))
    )
    for run in fresh_runs:
        if run not in pending:  # A worker may lack the code of an ancestor's problem.
            seen = seen.with_fresh_examples(run, catalog.examples(test.selection))
    return seen


def possible_overlaps(
    test: Evaluation, examples_used: Iterable[ExamplesUsed]
) -> list[ExamplesUsed]:
    """Return the selections that the test may overlap, including the search objectives it lists."""
    candidates = list(examples_used)
    candidates += [ExamplesUsed(data, "objective", "a search's") for data in test.chosen_on]
    return [used for used in candidates if may_share(test.selection, used.selection)]
