"""Expanding a spec's arms and axes. Each value remembers which key of the spec set it."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.config.defaults import settings_from
from dtcore.problems import PROBLEMS
from dtcore.problems.arrays import Layout
from dtsweep.cells.listed_tests import Entry, one_for_each_checkpoint, one_for_each_size
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.document import Key, Mistake, dotted
from dtsweep.spec.formulas import Formula
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import ARM_SECTIONS, MAX_TRIALS, EvaluationSpec, Growing, ProbeSpec, Spec
from dtsweep.store.records import DEFAULT_ARM, Cell, Resources
from dtsweep.text.errors import UserError, suggest
from dtsweep.text.words import assignments

Stated = dict[str, tuple[Any, Key]]
"""Settings, each with its value and its key."""


class SpecValueError(Exception):
    """A value that a part of the run refuses. Its arguments are a `Mistake`."""


class RunRef(NamedTuple):
    id: str
    settings: Settings


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """A cell before it has seeds and ids. In a search, its samples are drawn over it."""

    arm: str
    axes: tuple[str, ...]
    stated: Stated
    evaluate: dict[Key, EvaluationSpec]
    probes: dict[Key, ProbeSpec]
    resources: Resources
    ancestry: Ancestry
    borrows: Cell | None = None
    """Under `runs_from`, the cell whose runs it measures."""
    own: frozenset[str] = frozenset()
    """The spec's settings that are those of the user's classes."""
    space: Stated = field(default_factory=dict)
    """The ranges of each setting that is searched."""
    parents: Mapping[int, RunRef] = field(default_factory=dict)
    """By seed, the run that `init_from` comes to."""
    layout: str = ""
    """That of its data set, if its examples come from arrays."""
    keep_epochs: tuple[int, ...] = ()
    constraints: tuple[Formula, ...] = ()
    """In a search, what every sample must meet."""

    def settings(self) -> Settings:
        return self._settings

    @cached_property
    def _settings(self) -> Settings:
        if self.borrows:
            return self.borrows.settings
        settings = _settings(self.stated, self.own)
        if not self.layout:
            return settings
        counts = Layout.of(self.layout).examples
        fewest = min(
            filter(None, (counts.get(f"train-{n}") for n in settings.train_sizes)), default=5
        )
        return replace(
            settings, layout=self.layout, train_examples=settings.train_examples or fewest
        )

    def first_run(self) -> Settings:
        """Its seeds' ancestors differ only in their seeds, so this one's stand for all."""
        own = (parent.id for parent in self.parents.values())
        parents = iter(self.borrows.parents.values()) if self.borrows else own
        return replace(self.settings(), init_from=next(parents, None))

    def each_size(self, entries: Mapping[Key, Entry]) -> list[tuple[Key, Entry]]:
        """The entries of `evaluate` or `probes`, with one for each size and checkpoint listed."""
        problem, epochs = self.stated["problem"][0], self.settings().epochs
        return [
            (key, each)
            for key, entry in entries.items()
            for sized in one_for_each_size(entry, problem)
            for each in one_for_each_checkpoint(sized, epochs)
        ]

    @property
    def formulas(self) -> dict[str, Formula]:
        return {name: v for name, (v, _) in self.stated.items() if isinstance(v, Formula)}

    def broken_constraint(self) -> Key | None:
        """The key of the first that it does not meet."""
        for index, each in enumerate(self.constraints):
            key = ("search", "where", index)
            try:
                results = each.results(self.settings().flat())
            except ValueError as error:
                raise SpecValueError(key, str(error)) from None
            if not all(isinstance(result, bool) for result in results):
                raise SpecValueError(key, "is no condition. Compare, as in 'width <= 64'.")
            if not all(results):
                return key
        return None

    def drawn(self, values: Mapping[str, Any]) -> "Blueprint":
        searched = {name: (value, self.space[name][1]) for name, value in values.items()}
        return replace(self, stated=self.stated | searched)

    def origin(self, *names: str) -> Key:
        """The key of the first of these settings that was stated; else the problem's."""
        return next(self.stated[name][1] for name in (*names, "problem") if name in self.stated)


@dataclass(frozen=True)
class _Arm:
    name: str
    key: Key
    stated: Stated
    sections: dict[str, Any]


def seed_list(seeds: int | tuple[int, ...] | Growing, first: int = 0) -> Sequence[int]:
    """Every seed that may be used."""
    if isinstance(seeds, Growing):
        return seeds.seeds
    return range(first, first + seeds) if isinstance(seeds, int) else seeds


def confirming_seeds(spec: Spec) -> Sequence[int]:
    confirm = spec.search.confirm if spec.search else None
    return seed_list(confirm.seeds, first=max(seed_list(spec.seeds)) + 1) if confirm else ()


def baseline_of(spec: Spec) -> str:
    return spec.baseline or _arms(spec)[0].name


def expand(loaded: LoadedSpec, ancestry: Ancestry) -> list[Blueprint]:
    spec = loaded.spec
    _refuse(loaded, list(_clashing_sections(spec)))
    _refuse(loaded, list(_too_large(spec)))

    overrides = _stated(loaded.overrides, ())
    blueprints: dict[tuple[Any, ...], Blueprint] = {}
    unmatched = set(range(len(spec.exclude)))
    mistakes: list[Mistake] = []
    for arm in _arms(spec):
        own = arm.sections
        evaluate, probes = measuring(spec, own, arm.key)
        for parts in itertools.product(*_axes(spec, arm)):
            point = {name: each for part in parts for name, each in part.items()}
            stated = _stated(spec.base, ("base",)) | arm.stated | point
            if "problem" not in stated | overrides:
                hint = suggest("", PROBLEMS)
                mistakes.append((("base", "problem"), f"is missing. {hint}"))
                continue
            matched = _exclusions(loaded, arm.name, stated | overrides)
            # An entry whose cells `--set` has changed is not a mistake.
            unmatched -= matched | _exclusions(
                loaded, arm.name, stated if "problem" in stated else overrides | stated
            )
            if not matched and not (arm.key[:1] == ("ablate",) and arm.key[1] in overrides):
                axes = tuple(name for name in point if name not in overrides)
                blueprints[arm.name, *(point[name][0] for name in axes)] = Blueprint(
                    arm=arm.name,
                    axes=axes,
                    stated=stated | overrides,
                    evaluate=evaluate,
                    probes=probes,
                    resources=Resources(**spec.resources | own.get("resources", {})),
                    ancestry=ancestry,
                    own=loaded.own,
                    keep_epochs=spec.keep_epochs,
                    constraints=tuple(spec.search.where if spec.search else ()),
                    space={n: each for n, each in _space(spec, arm).items() if n not in overrides},
                )
    _refuse(loaded, mistakes)
    mistakes = [(("exclude", i), "matches no cell. Correct or remove it.") for i in unmatched]
    if not blueprints:
        mistakes.append((("exclude",), "matches every cell, which leaves nothing to run."))
    _refuse(loaded, mistakes)
    return list(blueprints.values())


def measuring(
    spec: Spec, own: Mapping[str, Any], key: Key
) -> tuple[dict[Key, EvaluationSpec], dict[Key, ProbeSpec]]:
    """The entries of `evaluate` and `probes` by their keys. An arm's `own` replace the spec's."""

    def section(name: str, shared: list[Any]) -> dict[Key, Any]:
        place, entries = ((*key, name), own[name]) if name in own else ((name,), shared)
        return {(*place, index): entry for index, entry in enumerate(entries)}

    return section("evaluate", spec.evaluate or [EvaluationSpec()]), section("probes", spec.probes)


def matches(match: Mapping[str, list[Any]], arm: str, settings: Settings) -> bool:
    values = settings.flat() | {"arm": arm}
    return all(values.get(name) in wanted for name, wanted in match.items())


def _refuse(loaded: LoadedSpec, mistakes: list[Mistake]) -> None:
    if mistakes:
        raise UserError(*(loaded.document.say(*mistake) for mistake in mistakes))


def _settings(stated: Stated, own_names: frozenset[str]) -> Settings:
    """Each formula is worked out after those that it names."""
    needs = {name: v.names for name, (v, _) in stated.items() if isinstance(v, Formula)}
    known = {name: each for name, each in stated.items() if name not in needs}
    try:
        order = [name for name in TopologicalSorter(needs).static_order() if name in needs]
    except CycleError as error:
        circle = error.args[1][::-1]
        cause = f"follows itself: {' -> '.join(circle)}. Give one of them a value."
        raise SpecValueError(stated[circle[0]][1], cause) from None
    for name in order:
        formula, key = stated[name]
        try:
            known[name] = formula.value(_of_values(known, own_names).flat()), key
        except ValueError as error:
            raise SpecValueError(key, str(error)) from None
    return _of_values(known, own_names)


def _of_values(stated: Stated, own_names: frozenset[str]) -> Settings:
    try:
        return settings_from({name: value for name, (value, _) in stated.items()}, own_names)
    except SettingError as error:
        if error.name in stated:
            raise SpecValueError(stated[error.name][1], error.cause) from None
        raise SpecValueError(stated["problem"][1], f"gives a wrong default: {error}") from None


def _stated(values: Mapping[str, Any], key: Key) -> Stated:
    settings = (n for n, v in values.items() if n not in ARM_SECTIONS and not isinstance(v, dict))
    return {name: (values[name], (*key, name)) for name in settings}


def _own_space(arm: _Arm) -> dict[str, Any]:
    return space if isinstance(space := arm.sections.get("space"), dict) else {}


def _space(spec: Spec, arm: _Arm) -> Stated:
    """The search's ranges for what the arm does not fix, and over them the arm's own."""
    shared = _stated(spec.search.space if spec.search else {}, ("search", "space"))
    open_to_it = {name: each for name, each in shared.items() if name not in arm.stated}
    return open_to_it | _stated(_own_space(arm), (*arm.key, "space"))


def _arms(spec: Spec) -> list[_Arm]:
    arms = {
        name: _Arm(name, ("arms", name), _stated(values, ("arms", name)), values)
        for name, values in spec.arms.items()
    }
    if spec.ablate or not arms:
        arms.setdefault(DEFAULT_ARM, _Arm(DEFAULT_ARM, (), {}, {}))
    for setting, changes in spec.ablate.items():
        for index, value in enumerate(changes):
            name, key = assignments({setting: value}), ("ablate", setting, index)
            arms.setdefault(name, _Arm(name, key, {setting: (value, key)}, {}))
    return list(arms.values())


def _grids(spec: Spec, arm: _Arm) -> list[tuple[Key, dict[str, Any]]]:
    return [(("grid",), spec.grid), ((*arm.key, "grid"), arm.sections.get("grid", {}))]


def _axes(spec: Spec, arm: _Arm) -> list[list[Stated]]:
    """Each axis as a list of its points."""

    def axis(key: Key, lists: dict[str, Any]) -> list[Stated]:
        length = len(next(iter(lists.values())))
        return [{n: (lists[n][i], (*key, n, i)) for n in lists} for i in range(length)]

    axes = [axis(key, {name: grid[name]}) for key, grid in _grids(spec, arm) for name in grid]
    return [*axes, axis(("zip",), spec.zip)] if spec.zip else axes


def _exclusions(loaded: LoadedSpec, arm: str, stated: Stated) -> set[int]:
    if not (spec := loaded.spec).exclude:
        return set()
    settings = _settings(stated, loaded.own)
    return {index for index, match in enumerate(spec.exclude) if matches(match, arm, settings)}


def _clashing_sections(spec: Spec) -> Iterator[Mistake]:
    arms = _arms(spec)
    names = [arm.name for arm in arms]
    if spec.baseline is not None and spec.baseline not in names:
        yield (
            ("baseline",),
            f'is "{spec.baseline}", which is no arm. {suggest(spec.baseline, names)}',
        )
    if spec.search and isinstance(spec.seeds, Growing):
        yield ("seeds",), "cannot grow in a search. Use a number, and more in `search.confirm`."
    for cost, setting in spec.match:
        if setting and spec.search:
            yield ("match", cost), "cannot be used in a search. Bound it with `search.where`."
    if spec.where:
        yield ("where",), "narrows `runs_from`. To leave out cells of a grid, use `exclude`."
    if len({len(values) for values in spec.zip.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(values)}" for name, values in spec.zip.items())
        yield ("zip",), f"needs lists of one length, but {lengths}."
    if spec.search and not spec.search.space and not any(map(_own_space, arms)):
        yield ("search", "space"), "is missing or empty. Give a range for at least one setting."
    for arm in arms:
        if _own_space(arm) and not spec.search:
            yield (*arm.key, "space"), "needs a `search` section, with samples and an objective."
        seen = {name: key for name, (_, key) in arm.stated.items()}
        axes = [
            (n, (*at, n)) for at, own in (*_grids(spec, arm), (("zip",), spec.zip)) for n in own
        ]
        for name, key in (*axes, *((name, key) for name, (_, key) in _space(spec, arm).items())):
            if name in seen:
                yield seen[name], f"is also varied by {dotted(key)}. Keep one of them."
            seen[name] = key


def _too_large(spec: Spec) -> Iterator[Mistake]:
    per_cell = len(seed_list(spec.seeds))
    if search := spec.search:
        confirm = search.confirm
        per_cell = per_cell * search.samples + (
            confirm.top * len(seed_list(confirm.seeds)) if confirm else 0
        )
    zipped = max(map(len, spec.zip.values()), default=1)
    cells = sum(
        zipped * math.prod(len(axis) for _, grid in _grids(spec, arm) for axis in grid.values())
        for arm in _arms(spec)
    )
    if cells * per_cell > MAX_TRIALS:
        yield (), f"makes {cells * per_cell:,} trials, and the limit is {MAX_TRIALS:,}. Split it."
