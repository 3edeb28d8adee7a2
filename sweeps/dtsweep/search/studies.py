"""A study is the search of one arm at one grid point. It builds its samples and its winners."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

from dtcore.config import Settings
from dtcore.data import all_selections, epoch_size
from dtsweep.cells.blueprints import Blueprint, SpecValueError
from dtsweep.cells.build import build_cell
from dtsweep.cells.checks import cell_mistakes
from dtsweep.cells.seeds import SearchSeeds, search_seeds
from dtsweep.search import pruning
from dtsweep.search.checks import objective_mistakes
from dtsweep.search.space import Space
from dtsweep.spec.document import dotted
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import Search
from dtsweep.store.catalog import Catalog, data_key
from dtsweep.store.sweep_records import Candidate, Cell, Finalist, Sample

GRACE_DIVISOR = 6
"""With a number of samples, the first rung is at a sixth of the epochs. Sooner would buy none."""
GRACE_DIVISOR_IN_A_BUDGET = 50
"""With only a budget, the epochs that early pruning saves go to more samples."""


@dataclass(frozen=True, kw_only=True)
class Study:
    blueprint: Blueprint
    search: Search
    seeds: SearchSeeds
    catalog: Catalog
    studies_in_sweep: int = 1
    """They share the budget equally."""
    id: str = ""
    """The key under which the samples are stored. `study_ids.py` sets it."""
    remembered: tuple[Candidate, ...] = ()
    """The samples of earlier searches that it starts from. `earlier_samples.py` sets it."""
    head_start: int = 0
    """How many samples it has beyond `search.samples`, because some study remembered as many."""

    @property
    def samples(self) -> int | None:
        """The most samples that it may have, including remembered ones."""
        return self.search.samples and self.search.samples + self.head_start

    @property
    def epochs_allowed(self) -> float:
        epochs = self.search.budget and self.search.budget.epochs
        return epochs // self.studies_in_sweep if epochs else math.inf

    @property
    def hours(self) -> float | None:
        hours = self.search.budget and self.search.budget.hours
        return hours / self.studies_in_sweep if hours else None

    @property
    def leaders(self) -> int | None:
        return self.search.confirm.top if self.search.confirm else None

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
        return self._cell({}, self.seeds.first, tests=False)

    @cached_property
    def winner_template(self) -> Cell:
        return self._cell({}, self.seeds.winner, tests=True)

    @cached_property
    def most_epochs(self) -> int:
        return max(corner.settings().epochs for corner in self.space.corners(("epochs",)))

    def rungs(self, epochs: int) -> tuple[int, ...]:
        if self.search.pruner == "none":
            return ()
        return pruning.rungs(self._first_rung, self.search.reduction, epochs)

    def stops(self, settings: Settings) -> tuple[int, ...]:
        """Return when a sample is scored: at each rung past its warm-up, and at its end."""
        updates_in_epoch = max(1, epoch_size(settings) // settings.batch_size)
        warmup = max(settings.warmup_epochs, settings.warmup_updates / updates_in_epoch)
        return (*(rung for rung in self.rungs(settings.epochs) if rung > warmup), settings.epochs)

    @cached_property
    def _first_rung(self) -> int:
        shortest = min(corner.settings().epochs for corner in self.space.corners(("epochs",)))
        warmup = max(c.settings().warmup_epochs for c in self.space.corners(("warmup_epochs",)))
        divisor = GRACE_DIVISOR if self.search.samples else GRACE_DIVISOR_IN_A_BUDGET
        return self.search.grace_epochs or max(warmup + 1, math.ceil(shortest / divisor))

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
        # A guess that gives only some of the values is tried as one sample, in its turn.
        turn = number - len(self.remembered)
        guesses = (g for n, g in enumerate(self.guesses) if n == turn or len(g) == len(drawn))
        variables = self.blueprint.variables
        follow = (name for name in self.blueprint.drawn(drawn).formulas if name not in variables)
        sample = Sample(
            study=self.id,
            number=number,
            parameters=tuple(drawn),
            guessed=next((tuple(g) for g in guesses if g.items() <= drawn.items()), ()),
            from_variables=tuple(follow) if drawn.keys() & variables else (),
            seeds=len(self.seeds.first),
            metric=self.search.objective.metric,
            cost=self.search.cost,
        )
        return self.candidate(drawn, sample)

    def candidate(self, drawn: Mapping[str, Any], sample: Sample) -> Candidate:
        """Return the sample's cell, with a run for each seed that it has had."""
        cell = self._cell(drawn, [*self.seeds.first, *sample.more_seeds], tests=False)
        return Candidate(**vars(replace(cell, stage="search", sample=sample)))

    def winner(self, cell: Candidate, seeds: int) -> Finalist:
        """Return the cell that tests a sample on this many seeds that chose nothing."""
        tested = self._cell(cell.drawn, self.seeds.winner[:seeds], tests=True)
        return Finalist(**vars(replace(tested, stage="best", sample=cell.sample)))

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
    seeds = search_seeds(loaded.spec, fine_tunes=any(cell.parents for cell in blueprints))
    study = partial(Study, search=search, seeds=seeds, studies_in_sweep=len(blueprints))
    return [study(blueprint=blueprint, catalog=catalog) for blueprint in blueprints]
