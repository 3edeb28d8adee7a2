"""A search in one cell: its samples, and the finalists that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

from dtcore.config import CLASS_SETTINGS, Settings
from dtcore.data import all_selections
from dtcore.plugins.classes import all_sources
from dtcore.plugins.sources import Sources, fingerprint
from dtsweep.datasets.catalog import Catalog, key_of
from dtsweep.grid.blueprints import Blueprint, seed_list
from dtsweep.grid.cells import build_cell
from dtsweep.grid.mistakes import mistakes
from dtsweep.scores import Score
from dtsweep.search import pruning
from dtsweep.search.mistakes import objective_mistakes
from dtsweep.search.space import Space
from dtsweep.spec.document import dotted
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import Search
from dtsweep.store.identity import digest, unused
from dtsweep.store.records import Cell, Sample

GRACE_DIVISOR = 6
"""The first rung is at a sixth of the epochs. `benchmarks.search` shows why not sooner."""


@dataclass(frozen=True, kw_only=True)
class Study:
    blueprint: Blueprint
    search: Search
    seeds: Sequence[int]
    catalog: Catalog
    stored_as: str | None = None
    """The id of a stored study that is this one, though its spec was written differently."""

    @cached_property
    def space(self) -> Space:
        return Space(self.blueprint)

    @cached_property
    def guesses(self) -> list[dict[str, Any]]:
        """The entries of `start` that this study's space holds, without what it does not search."""
        fitting = (guess for guess in self.search.start if self.space.with_guess(guess))
        return [{n: v for n, v in each.items() if n in self.space.ranges} for each in fitting]

    @cached_property
    def template(self) -> Cell:
        """A sample in which nothing was drawn."""
        return self._cell({}, self.seeds, tests=False)

    @cached_property
    def tested_template(self) -> Cell:
        return self._cell({}, self.seeds, tests=True)

    @property
    def finalist_template(self) -> Cell:
        return self._cell({}, self._finalist_seeds, tests=True)

    @property
    def _finalist_seeds(self) -> Sequence[int]:
        confirm = self.search.confirm
        return seed_list(confirm.seeds, first=max(self.seeds) + 1) if confirm else self.seeds

    @cached_property
    def id(self) -> str:
        """What its samples are stored under. With more samples it is still the same study."""
        if self.stored_as:
            return self.stored_as
        template, space = self.template, [each.hashed for each in self.space.parameters]
        # A setting with no effect in the template may have one in a sample, so ids are not enough.
        stated = {name: value for name, (value, _) in self.blueprint.stated.items()}
        runs = [stated, list(template.runs.values()), *(each.id for each in template.objectives)]
        code = [fingerprint(self.sources)] if self.sources else []
        return digest([template.place, runs, space, self._method, *code])

    @property
    def _method(self) -> list[Any]:
        """The later options are left out at their defaults."""
        search, metric = self.search, self.search.objective.metric
        later = {"start": self.guesses, "cost": search.cost, "metric": metric != "final" and metric}
        given = [[name, value] for name, value in later.items() if value]
        return [search.sampler, search.seed, self.rungs(2**20), *given]

    @cached_property
    def essence(self) -> str:
        """A hash of all that decides the samples and their scores, however the spec says it."""
        search, searched = self.search, {p.name for p in self.space.parameters if not p.when}
        deciding = (*CLASS_SETTINGS, "halting", "ponder_target", "max_iters")  # Of what is idle.
        corners = []
        for corner in self.space.corners(deciding):
            cell = build_cell(corner, (), self.catalog, objective=search.objective, tests=False)
            idle = unused(cell.settings) | searched | {"recompute", "data_source"}
            settings = {name: v for name, v in cell.settings.flat().items() if name not in idle}
            data = self.catalog.run_fingerprint(cell.settings)
            corners.append([settings, data, [each.id for each in cell.objectives]])
        space = [each.hashed for each in self.space.parameters]
        method = [self._method, list(self.seeds), list(self.template.parents.values())]
        return digest([corners, space, method, fingerprint(self.sources)])

    @cached_property
    def sources(self) -> Sources:
        """The source files of every class of the user's that a sample may have."""
        corners = self.space.corners(CLASS_SETTINGS)
        return all_sources(name for corner in corners for name in corner.settings().classes)

    def rungs(self, epochs: int) -> tuple[int, ...]:
        if self.search.pruner == "none":
            return ()
        shortest = min(corner.settings().epochs for corner in self.space.corners(("epochs",)))
        first = self.search.grace_epochs or max(self._past_warmup, -(-shortest // GRACE_DIVISOR))
        return pruning.rungs(first, self.search.reduction, epochs)

    @property
    def _past_warmup(self) -> int:
        return 1 + max(c.settings().warmup_epochs for c in self.space.corners(("warmup_epochs",)))

    def and_as_it_was(self) -> list["Study"]:
        """Itself, and with the first rung that earlier releases chose, which a stored one keeps."""
        first = {"grace_epochs": self.search.grace_epochs or self._past_warmup}
        return [self, replace(self, search=self.search.model_copy(update=first))]

    def refusal(self, drawn: Mapping[str, Any]) -> str | None:
        """Why a sample with these values cannot run. `plan` has tried only the space's extremes."""
        blueprint = self.blueprint.drawn(drawn)
        found = chain(
            mistakes(blueprint, self.catalog),
            objective_mistakes(self.search.objective, [blueprint], self.catalog),
        )
        for key, sentence in found:
            return f"{dotted(key)} {sentence}"
        missing = (
            s for s in all_selections(blueprint.settings()) if not self.catalog.fingerprint(s)
        )
        return next((self.catalog.how_to_get(key_of(each)) for each in missing), None)

    def sample(self, number: int, drawn: Mapping[str, Any]) -> Cell:
        sample = Sample(
            study=self.id,
            number=number,
            parameters=tuple(drawn),
            metric=self.search.objective.metric,
            cost=self.search.cost,
        )
        cell = self._cell(drawn, self.seeds, tests=False)
        return replace(cell, stage="search", sample=sample)

    def numbers_left(self, samples: Sequence[Cell]) -> list[int]:
        taken = {sample_of(cell).number for cell in samples}
        return [number for number in range(self.search.samples) if number not in taken]

    def finalists(self, samples: Sequence[Cell]) -> list[Cell]:
        complete = [cell for cell in samples if sample_of(cell).state == "complete"]
        complete.sort(key=lambda cell: sample_of(cell).score or Score(0, 0), reverse=True)
        if self.search.cost:
            return list(map(self.finalist, pareto_front(complete)))
        top = self.search.confirm.top if self.search.confirm else 1
        return [self.finalist(cell) for cell in complete[:top]]

    def finalist(self, cell: Cell) -> Cell:
        """A sample again, with the test evaluations, and under `confirm` on fresh seeds."""
        again = self._cell(
            cell.values(sample_of(cell).parameters), self._finalist_seeds, tests=True
        )
        return replace(
            again, stage="confirm" if self.search.confirm else "best", sample=cell.sample
        )

    def _cell(self, drawn: Mapping[str, Any], seeds: Sequence[int], *, tests: bool) -> Cell:
        blueprint, objective = self.blueprint.drawn(drawn), self.search.objective
        return build_cell(
            blueprint, seeds, self.catalog, objective=objective, rivals=self._rivals, tests=tests
        )

    @cached_property
    def _rivals(self) -> list[Settings]:
        """The extremes of the settings that decide how long an `auto` test may run."""
        deciding = ("max_iters", "train_data", "train_mix", "model", "halting")
        return [corner.settings() for corner in self.space.corners(deciding)]


def sample_of(cell: Cell) -> Sample:
    assert cell.sample is not None
    return cell.sample


def pareto_front(samples: Sequence[Cell]) -> list[Cell]:
    """A study's complete samples that no other beats on objective and cost, cheapest first."""
    scored = [
        (score, cell)
        for cell in samples
        if sample_of(cell).state == "complete" and (score := sample_of(cell).score)
    ]
    front = [(s, cell) for s, cell in scored if not any(o.beats_on_both(s) for o, _ in scored)]
    return [cell for _, cell in sorted(front, key=lambda pair: pair[0].cost or 0)]


def studies_of(
    loaded: LoadedSpec, blueprints: Sequence[Blueprint], catalog: Catalog
) -> list[Study]:
    """One for each blueprint, if the spec has a search."""
    if (search := loaded.spec.search) is None:
        return []
    seeds = seed_list(loaded.spec.seeds)
    return [
        Study(blueprint=each, search=search, seeds=seeds, catalog=catalog) for each in blueprints
    ]
