"""A search in one cell: its samples, and the finalists that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dtcore.data import training_selections
from dtcore.plugins.classes import all_sources
from dtcore.plugins.sources import Sources, fingerprint
from dtsweep.datasets.catalog import Catalog, key_of
from dtsweep.errors import UserError
from dtsweep.grid.blueprints import Blueprint, seed_list
from dtsweep.grid.cells import build_cell
from dtsweep.search import pruning
from dtsweep.search.space import Space
from dtsweep.spec.schema import Search
from dtsweep.store.identity import digest
from dtsweep.store.records import Cell, Sample, Score


@dataclass(frozen=True, kw_only=True)
class Study:
    blueprint: Blueprint
    search: Search
    space: Space
    seeds: Sequence[int]
    catalog: Catalog

    @cached_property
    def template(self) -> Cell:
        """A sample in which nothing was drawn."""
        return self._cell({}, self.seeds, tests=False)

    @cached_property
    def tested_template(self) -> Cell:
        return self._cell({}, self.seeds, tests=True)

    @cached_property
    def id(self) -> str:
        """All that decides the samples and their scores. More samples are still the same study."""
        search, template = self.search, self.template
        space = [vars(parameter) for parameter in self.space.parameters]
        method = [search.sampler, search.seed, self.rungs(2**20)]
        # A setting with no effect in the template may have one in a sample, so ids are not enough.
        stated = {name: value for name, (value, _) in self.blueprint.stated.items()}
        runs = [stated, list(template.runs.values()), template.evaluations[0].id]
        code = [fingerprint(self.sources)] if self.sources else []
        return digest([template.place, runs, space, method, *code])

    @cached_property
    def sources(self) -> Sources:
        """The source files of every class of the user's that a sample may have."""
        corners = self.space.corners(self.blueprint, ("model",))
        return all_sources(name for corner in corners for name in corner.settings().classes)

    def rungs(self, epochs: int) -> tuple[int, ...]:
        if self.search.pruner == "none":
            return ()
        corners = self.space.corners(self.blueprint, ("warmup_epochs",))
        past_warmup = 1 + max(corner.settings().warmup_epochs for corner in corners)
        return pruning.rungs(self.search.grace_epochs or past_warmup, self.search.reduction, epochs)

    def sample(self, number: int, drawn: Mapping[str, Any]) -> Cell:
        sample = Sample(study=self.id, number=number, parameters=tuple(drawn))
        cell = self._cell(drawn, self.seeds, tests=False)
        if None in cell.runs.values():  # A drawn size that its stored set lacks.
            raise UserError(self.catalog.how_to_get(key_of(training_selections(cell.settings)[0])))
        return replace(cell, stage="search", sample=sample)

    def numbers_left(self, samples: Sequence[Cell]) -> list[int]:
        taken = {sample_of(cell).number for cell in samples}
        return [number for number in range(self.search.samples) if number not in taken]

    def finalists(self, samples: Sequence[Cell]) -> list[Cell]:
        complete = [cell for cell in samples if sample_of(cell).state == "complete"]
        complete.sort(key=lambda cell: sample_of(cell).score or Score(0, 0), reverse=True)
        top = self.search.confirm.top if self.search.confirm else 1
        return [self.finalist(cell) for cell in complete[:top]]

    def finalist(self, cell: Cell) -> Cell:
        """A sample again, with the test evaluations, and under `confirm` on fresh seeds."""
        confirm = self.search.confirm
        seeds = seed_list(confirm.seeds, first=max(self.seeds) + 1) if confirm else self.seeds
        again = self._cell(cell.values(sample_of(cell).parameters), seeds, tests=True)
        return replace(again, stage="confirm" if confirm else "best", sample=cell.sample)

    def _cell(self, drawn: Mapping[str, Any], seeds: Sequence[int], *, tests: bool) -> Cell:
        blueprint, objective = self.blueprint.drawn(drawn), self.search.objective
        return build_cell(blueprint, seeds, self.catalog, objective=objective, tests=tests)


def sample_of(cell: Cell) -> Sample:
    assert cell.sample is not None
    return cell.sample
