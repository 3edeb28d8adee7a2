"""A study is the search of one arm at one grid point. It builds its samples and finalists."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

from dtcore.config import Settings
from dtcore.data import all_selections
from dtsweep.cells.blueprints import Blueprint, SpecValueError, confirming_seeds, seed_list
from dtsweep.cells.build import build_cell
from dtsweep.cells.checks import cell_mistakes
from dtsweep.search import pruning
from dtsweep.search.checks import objective_mistakes
from dtsweep.search.space import Space
from dtsweep.search.winners import pareto_front
from dtsweep.spec.document import dotted
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import Search
from dtsweep.store.catalog import Catalog, data_key
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Candidate, Cell, Finalist, Sample, Stage

GRACE_DIVISOR = 6
"""The first rung is at a sixth of the epochs. Before that, many nets have not begun to learn."""


@dataclass(frozen=True, kw_only=True)
class Study:
    blueprint: Blueprint
    search: Search
    seeds: Sequence[int]
    finalist_seeds: Sequence[int]
    catalog: Catalog
    id: str = ""
    """The key under which the samples are stored. `study_ids.py` sets it."""

    @cached_property
    def space(self) -> Space:
        return Space(self.blueprint)

    @cached_property
    def guesses(self) -> list[dict[str, Any]]:
        """The entries of `start` that fit this study's space, with only the searched settings."""
        fitting = (guess for guess in self.search.start if self.space.with_guess(guess))
        return [{n: v for n, v in guess.items() if n in self.space.ranges} for guess in fitting]

    @cached_property
    def template(self) -> Cell:
        """The cell of a sample before any value is drawn."""
        return self._cell({}, self.seeds, tests=False)

    @cached_property
    def tested_template(self) -> Cell:
        return self._cell({}, self.seeds, tests=True)

    @property
    def finalist_template(self) -> Cell:
        return self._cell({}, self.finalist_seeds, tests=True)

    def rungs(self, epochs: int) -> tuple[int, ...]:
        if self.search.pruner == "none":
            return ()
        shortest = min(corner.settings().epochs for corner in self.space.corners(("epochs",)))
        warmup = max(c.settings().warmup_epochs for c in self.space.corners(("warmup_epochs",)))
        first = self.search.grace_epochs or max(warmup + 1, math.ceil(shortest / GRACE_DIVISOR))
        return pruning.rungs(first, self.search.reduction, epochs)

    def refusal(self, drawn: Mapping[str, Any]) -> str | None:
        """Say why a sample with these values cannot run. `plan` checked only the extremes."""
        blueprint = self.blueprint.drawn(drawn)
        try:
            blueprint.settings()
            if broken := blueprint.broken_constraint():
                return f"{dotted(broken)} is not met."
        except SpecValueError as error:
            return f"{dotted(error.args[0])} {error.args[1]}"
        mistakes = chain(
            cell_mistakes(blueprint, self.catalog),
            objective_mistakes(self.search.objective, [blueprint], self.catalog),
        )
        for key, sentence in mistakes:
            return f"{dotted(key)} {sentence}"
        for selection in all_selections(blueprint.settings()):
            if not self.catalog.fingerprint(selection):
                return self.catalog.how_to_get(data_key(selection))
        return None

    def sample(self, number: int, drawn: Mapping[str, Any]) -> Candidate:
        sample = Sample(
            study=self.id,
            number=number,
            parameters=tuple(drawn),
            metric=self.search.objective.metric,
            cost=self.search.cost,
        )
        cell = self._cell(drawn, self.seeds, tests=False)
        return Candidate(**vars(replace(cell, stage="search", sample=sample)))

    def numbers_left(self, samples: Sequence[Candidate]) -> list[int]:
        taken = {cell.sample.number for cell in samples}
        remembered = sum(
            not cell.sample.drawn_here for cell in samples
        )  # They have the first numbers.
        return [n for n in range(remembered, remembered + self.search.samples) if n not in taken]

    def finalists(self, samples: Sequence[Candidate]) -> list[Finalist]:
        complete = [cell for cell in samples if cell.sample.state == "complete"]
        complete.sort(key=lambda cell: cell.sample.score or Score(0, 0), reverse=True)
        if self.search.cost:
            return list(map(self.finalist, pareto_front(complete)))
        top = self.search.confirm.top if self.search.confirm else 1
        return [self.finalist(cell) for cell in complete[:top]]

    def finalist(self, cell: Candidate) -> Finalist:
        tested = self._cell(cell.values(cell.sample.parameters), self.finalist_seeds, tests=True)
        stage: Stage = "confirm" if self.search.confirm else "best"
        return Finalist(**vars(replace(tested, stage=stage, sample=cell.sample)))

    def _cell(self, drawn: Mapping[str, Any], seeds: Sequence[int], *, tests: bool) -> Cell:
        blueprint, objective = self.blueprint.drawn(drawn), self.search.objective
        return build_cell(
            blueprint, seeds, self.catalog, objective=objective, rivals=self._rivals, tests=tests
        )

    @cached_property
    def _rivals(self) -> list[Settings]:
        """The extremes of the settings that decide how long an `auto` test may run."""
        return [corner.settings() for corner in self.space.corners_of("test length", every=True)]


def studies_of(
    loaded: LoadedSpec, blueprints: Sequence[Blueprint], catalog: Catalog
) -> list[Study]:
    """Make a study for each blueprint, if the spec has a search."""
    if (search := loaded.spec.search) is None:
        return []
    seeds = seed_list(loaded.spec.seeds)
    finalist_seeds = confirming_seeds(loaded.spec) or seeds
    study = partial(Study, search=search, seeds=seeds, finalist_seeds=finalist_seeds)
    return [study(blueprint=blueprint, catalog=catalog) for blueprint in blueprints]
