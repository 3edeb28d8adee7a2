"""Which of a test's examples one run is scored on.

The driver, which has the data sets, finds those that are in the run's fixed lessons. The worker
adds those that the run drew afresh, since drawing them again takes a while.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dtcore.config import Settings
from dtcore.config.settings import GENERATED
from dtcore.data import Examples
from dtsweep.seen.ancestry import Ancestry, ExamplesUsed
from dtsweep.seen.contents import Mask, digests_of, found_among, may_share, repeats
from dtsweep.seen.draws import drawn_examples, draws_as_ours_do
from dtsweep.store.catalog import Catalog
from dtsweep.store.records import Evaluation

STRAYS = 0.01
"""Up to this share, a test's seen examples are stray duplicates, and not a fault in the spec."""
FEWEST = 20
"""So many unseen examples make a test, and so does half of a smaller one."""


@dataclass(frozen=True, eq=False)
class Seen:
    """What is known of one test of one run."""

    mask: Mask
    """The examples that are known to have had a part."""
    drawing: tuple[Settings, ...] = ()
    """The runs, of it and its ancestors, whose fresh examples are still to be gone through."""
    unsure: tuple[Settings, ...] = ()
    """The runs whose fresh examples cannot be drawn again exactly."""
    exact: bool = True
    """False where the mask has about as many as it should, but perhaps not the same ones."""

    def with_draws_of(self, run: Settings, examples: Examples) -> "Seen":
        drawn = found_among(digests_of(examples), map(digests_of, drawn_examples(run)))
        exact = self.exact and not (run in self.unsure and drawn.any())
        return replace(self, mask=self.mask | drawn, exact=exact)

    def split(self, test: Evaluation, examples: Examples) -> tuple[float, Mask]:
        """The share of the examples that were seen, and which ones to score."""
        seen = self
        for run in self.drawing:
            seen = seen.with_draws_of(run, examples)
        enough = (~seen.mask).sum() >= min(FEWEST, len(examples) / 2)
        leaves_out = test.repeats == "left out" and seen.exact and enough
        return float(seen.mask.mean()), ~seen.mask if leaves_out else np.ones_like(seen.mask)


def seen_by(settings: Settings, test: Evaluation, ancestry: Ancestry, catalog: Catalog) -> Seen:
    fixed, drawing = np.zeros(test.selection.count, dtype=bool), dict[Settings, None]()
    for lesson in lessons_for(test, ancestry.lessons(settings, test.checkpoint)):
        if lesson.drawn_by and lesson.selection.source == GENERATED:
            drawing[lesson.drawn_by] = None
        elif catalog.holds(lesson.selection):  # `plan` has warned of any other.
            fixed |= repeats(test.selection, lesson, catalog)
    of_its_problem = tuple(run for run in drawing if run.problem == settings.problem)
    seen = Seen(fixed, of_its_problem, tuple(run for run in drawing if not draws_as_ours_do(run)))
    for run in (run for run in drawing if run not in seen.drawing):  # A worker may lack its code.
        seen = seen.with_draws_of(run, catalog.examples(test.selection))
    return seen


def lessons_for(test: Evaluation, lessons: Iterable[ExamplesUsed]) -> list[ExamplesUsed]:
    """Those that the test may repeat, with the objectives that it was planned to keep clear of."""
    objectives = (ExamplesUsed(each, "objective", "a search's") for each in test.chosen_on)
    return [each for each in (*lessons, *objectives) if may_share(test.selection, each.selection)]
