"""Expand a spec's arms and axes into blueprints. Each value remembers the key that set it."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from dtsweep.cells.seeds import seed_list
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.document import Document, Key, Mistake, dotted
from dtsweep.spec.field_types import MAX_TRIALS, GrowingSeeds
from dtsweep.spec.formulas import Formula
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import ARM_SECTIONS, EvaluationSpec, ProbeSpec, Spec
from dtsweep.store.sweep_records import DEFAULT_ARM, Cell, Resources
from dtsweep.text.errors import UserError, suggest
from dtsweep.text.words import assignments

Stated = dict[str, tuple[Any, Key]]
"""By a setting's name, the value that the spec gives it and the key where it does so."""


class SpecValueError(Exception):
    """A value of the spec is refused. The arguments are a `Mistake`: a key, and a sentence."""


class Parent(NamedTuple):
    id: str
    settings: Settings


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """A cell before it has seeds and ids. A search draws its samples on top of one."""

    arm: str
    axes: tuple[str, ...]
    stated: Stated
    evaluate: dict[Key, EvaluationSpec]
    probes: dict[Key, ProbeSpec]
    resources: Resources
    resources_of_arm: tuple[str, ...] = ()
    """The keys of `resources` that its arm gives."""
    ancestry: Ancestry
    source: Cell | None = None
    """Under `runs_from`, the other sweep's cell whose runs it measures."""
    user_settings: frozenset[str] = frozenset()
    """The names of the settings that the user's classes declare."""
    variables: tuple[str, ...] = ()
    """The names in `stated` that are variables, and not settings."""
    space: Stated = field(default_factory=dict)
    """The ranges of each setting that is searched."""
    parents: Mapping[int, Parent] = field(default_factory=dict)
    """By seed, the run that `init_from` names."""
    layout: str = ""
    """The layout of its data set, if its examples come from arrays."""
    keep_epochs: tuple[int, ...] = ()
    constraints: tuple[Formula, ...] = ()
    """The conditions of `search.where`, which every sample must satisfy."""

    def settings(self) -> Settings:
        return self._settings

    @cached_property
    def _settings(self) -> Settings:
        if self.source:
            return self.source.settings
        settings = self._worked_out[0]
        if not self.layout:
            return settings
        files = Layout.of(self.layout).examples
        counts = filter(None, (files.get(f"train-{size}") for size in settings.train_sizes))
        examples = settings.train_examples or min(counts, default=5)
        return replace(settings, layout=self.layout, train_examples=examples)

    @cached_property
    def _worked_out(self) -> tuple[Settings, dict[str, float]]:
        return _with_formulas(self.stated, self.variables, self.user_settings)

    def resource_origin(self, name: str) -> Key:
        return (
            ("arms", self.arm, "resources", name)
            if name in self.resources_of_arm
            else ("resources", name)
        )

    def variable_values(self) -> dict[str, float]:
        return self.source.variables if self.source else self._worked_out[1]

    def flat(self) -> dict[str, Any]:
        """Return the value of every setting and variable."""
        return self.settings().flat() | self.variable_values()

    def value(self, name: str) -> Any:
        return self.variable_values().get(name, self.settings().value(name))

    def first_run(self) -> Settings:
        """Return the settings with the first seed's parent. The others differ only in the seed."""
        parent_ids = [parent.id for parent in self.parents.values()]
        if self.source:
            parent_ids = list(self.source.parents.values())
        return replace(self.settings(), init_from=next(iter(parent_ids), None))

    def split_entries(self, entries: Mapping[Key, Entry]) -> list[tuple[Key, Entry]]:
        """Split the entries of `evaluate` or `probes` into one for each size and checkpoint."""
        problem, epochs = self.stated["problem"][0], self.settings().epochs
        return [
            (key, single)
            for key, entry in entries.items()
            for of_one_size in one_for_each_size(entry, problem)
            for single in one_for_each_checkpoint(of_one_size, epochs)
        ]

    @property
    def formulas(self) -> dict[str, Formula]:
        return {name: v for name, (v, _) in self.stated.items() if isinstance(v, Formula)}

    def broken_constraint(self) -> Key | None:
        """Return the key of the first constraint that its settings do not satisfy."""
        for index, constraint in enumerate(self.constraints):
            key = ("search", "where", index)
            try:
                results = constraint.results(self.flat())
            except ValueError as error:
                raise SpecValueError(key, str(error)) from None
            if not all(isinstance(result, bool) for result in results):
                raise SpecValueError(key, "is no condition. Compare, as in 'width <= 64'.")
            if not all(results):
                return key
        return None

    def drawn(self, values: Mapping[str, Any]) -> "Blueprint":
        """Return a copy that has these values for the settings that are searched."""
        searched = {name: (value, self.space[name][1]) for name, value in values.items()}
        return replace(self, stated=self.stated | searched)

    def origin(self, *names: str) -> Key:
        """Return the key of the first of these settings that is stated, or else the problem's."""
        return next(self.stated[name][1] for name in (*names, "problem") if name in self.stated)


class _Arm(NamedTuple):
    name: str
    key: Key
    stated: Stated
    sections: dict[str, Any]

    @property
    def space(self) -> dict[str, Any]:
        return space if isinstance(space := self.sections.get("space"), dict) else {}


def baseline_of(spec: Spec) -> str:
    return spec.baseline or _arms(spec)[0].name


def expand(loaded: LoadedSpec, ancestry: Ancestry) -> list[Blueprint]:
    """Make a blueprint for each arm at each of its grid points, unless it is excluded."""
    spec, overrides = loaded.spec, _stated(loaded.overrides, ())
    _refuse(loaded, _clashing_sections(spec, loaded.document))
    _refuse(loaded, _too_many_trials(spec))

    blueprints: dict[tuple[Any, ...], Blueprint] = {}
    unmatched = set(range(len(spec.exclude)))
    shared = _stated(spec.variables, ("variables",)) | _stated(spec.base, ("base",))
    for arm in _arms(spec):
        evaluate, probes = tests_and_probes(spec, arm.sections, arm.key)
        ablates_an_override = arm.key[:1] == ("ablate",) and arm.key[1] in overrides
        for point in _grid_points(spec, arm):
            stated = shared | arm.stated | point
            if "problem" not in stated | overrides:
                _refuse(loaded, [(("base", "problem"), f"is missing. {suggest('', PROBLEMS)}")])
            exclusions = _exclusions(loaded, arm.name, stated | overrides)
            # An entry of `exclude` that would have matched but for `--set` is not a mistake.
            as_written = stated if "problem" in stated else overrides | stated
            unmatched -= exclusions | _exclusions(loaded, arm.name, as_written)
            if exclusions or ablates_an_override:
                continue
            axes = tuple(name for name in point if name not in overrides)
            blueprints[arm.name, *(point[name][0] for name in axes)] = Blueprint(
                arm=arm.name,
                axes=axes,
                stated=stated | overrides,
                evaluate=evaluate,
                probes=probes,
                resources=Resources(**spec.resources | arm.sections.get("resources", {})),
                resources_of_arm=tuple(arm.sections.get("resources", {})),
                ancestry=ancestry,
                user_settings=loaded.user_settings,
                variables=tuple(spec.variables),
                keep_epochs=spec.keep_epochs,
                constraints=tuple(spec.search.where if spec.search else ()),
                space={name: v for name, v in _space(spec, arm).items() if name not in overrides},
            )
    mistakes: list[Mistake] = [
        (("exclude", index), "matches no cell. Correct or remove it.") for index in unmatched
    ]
    if not blueprints:
        mistakes.append((("exclude",), "matches every cell, which leaves nothing to run."))
    _refuse(loaded, mistakes)
    return list(blueprints.values())


def tests_and_probes(
    spec: Spec, arm_sections: Mapping[str, Any], arm_key: Key
) -> tuple[dict[Key, EvaluationSpec], dict[Key, ProbeSpec]]:
    """Return the entries of `evaluate` and `probes` by key. An arm's replace the spec's."""

    def section(name: str, shared: list[Any]) -> dict[Key, Any]:
        key = (*arm_key, name) if name in arm_sections else (name,)
        return {(*key, index): entry for index, entry in enumerate(arm_sections.get(name, shared))}

    return section("evaluate", spec.evaluate or [EvaluationSpec()]), section("probes", spec.probes)


def matches(where: Mapping[str, list[Any]], arm: str, settings: dict[str, Any]) -> bool:
    """Tell whether a cell has one of the listed values for every name in `where`."""
    values = settings | {"arm": arm}
    return all(values.get(name) in allowed for name, allowed in where.items())


def _refuse(loaded: LoadedSpec, mistakes: Iterable[Mistake]) -> None:
    if messages := [loaded.document.say(*mistake) for mistake in mistakes]:
        raise UserError(*messages)


def _with_formulas(
    stated: Stated, variables: Sequence[str], user_settings: frozenset[str]
) -> tuple[Settings, dict[str, float]]:
    """Return the settings and the variables. A formula is worked out after those that it reads."""
    needs = {name: v.names for name, (v, _) in stated.items() if isinstance(v, Formula)}
    known = {name: stated[name] for name in stated if name not in needs}
    try:
        order = [name for name in TopologicalSorter(needs).static_order() if name in needs]
    except CycleError as error:
        circle = error.args[1][::-1]
        cause = f"follows itself: {' -> '.join(circle)}. Give one of them a value."
        raise SpecValueError(stated[circle[0]][1], cause) from None

    def so_far() -> tuple[Settings, dict[str, float]]:
        settings = {name: value for name, value in known.items() if name not in variables}
        numbers = {name: known[name][0] for name in variables if name in known}
        return _with_defaults(settings, user_settings), numbers

    for name in order:
        formula, key = stated[name]
        try:
            settings, numbers = so_far()
            known[name] = formula.value(settings.flat() | numbers), key
        except ValueError as error:
            raise SpecValueError(key, str(error)) from None
    return so_far()


def _with_defaults(stated: Stated, user_settings: frozenset[str]) -> Settings:
    try:
        return settings_from({name: value for name, (value, _) in stated.items()}, user_settings)
    except SettingError as error:
        if error.name in stated:
            raise SpecValueError(stated[error.name][1], error.cause) from None
        raise SpecValueError(stated["problem"][1], f"gives a wrong default: {error}") from None


def _stated(values: Mapping[str, Any], key: Key) -> Stated:
    """Pick out the settings of the mapping at `key`, leaving out its sections."""
    names = (n for n, v in values.items() if n not in ARM_SECTIONS and not isinstance(v, dict))
    return {name: (values[name], (*key, name)) for name in names}


def _space(spec: Spec, arm: _Arm) -> Stated:
    """Return the arm's ranges, and the search's for the settings that the arm leaves open."""
    shared = _stated(spec.search.space if spec.search else {}, ("search", "space"))
    left_open = {name: ranges for name, ranges in shared.items() if name not in arm.stated}
    return left_open | _stated(arm.space, (*arm.key, "space"))


def _arms(spec: Spec) -> list[_Arm]:
    """List the arms that the spec names, and then those that `ablate` makes.

    `ablate` changes the arm that `baseline` names, or else an arm that is `base` alone.
    """
    arms = {
        name: _Arm(name, ("arms", name), _stated(values, ("arms", name)), values)
        for name, values in spec.arms.items()
    }
    ablated = arms.get(spec.baseline or "", _Arm(DEFAULT_ARM, (), {}, {}))
    if spec.ablate or not arms:
        arms.setdefault(ablated.name, ablated)
    for setting, changes in spec.ablate.items():
        for index, value in enumerate(changes):
            name, key = assignments({setting: value}), ("ablate", setting, index)
            arms.setdefault(
                name, _Arm(name, key, ablated.stated | {setting: (value, key)}, ablated.sections)
            )
    return list(arms.values())


def _axes(spec: Spec, arm: _Arm) -> list[tuple[Key, dict[str, Any]]]:
    """List the arm's axes: each one's section, and the lists of values that move together."""
    grids = [(("grid",), spec.grid), ((*arm.key, "grid"), arm.sections.get("grid", {}))]
    axes: list[Any] = [(key, {name: grid[name]}) for key, grid in grids for name in grid]
    return [*axes, (("zip",), spec.zip)] if spec.zip else axes


def _lengths(spec: Spec, arm: _Arm) -> list[int]:
    return [len(next(iter(lists.values()))) for _, lists in _axes(spec, arm)]


def _grid_points(spec: Spec, arm: _Arm) -> Iterator[Stated]:
    for indices in itertools.product(*map(range, _lengths(spec, arm))):
        yield {
            name: (values[index], (*key, name, index))
            for (key, lists), index in zip(_axes(spec, arm), indices, strict=True)
            for name, values in lists.items()
        }


def _exclusions(loaded: LoadedSpec, arm: str, stated: Stated) -> set[int]:
    """Return the indices of the entries of `exclude` that match this cell."""
    if not (exclude := loaded.spec.exclude):
        return set()
    settings, numbers = _with_formulas(stated, list(loaded.spec.variables), loaded.user_settings)
    values = settings.flat() | numbers
    return {index for index, where in enumerate(exclude) if matches(where, arm, values)}


def _clashing_sections(spec: Spec, document: Document) -> Iterator[Mistake]:
    arms = _arms(spec)
    names = [arm.name for arm in arms]
    if spec.baseline is not None and spec.baseline not in names:
        hint = suggest(spec.baseline, names)
        yield ("baseline",), f'is "{spec.baseline}", which is no arm. {hint}'
    if spec.search and isinstance(spec.seeds, GrowingSeeds):
        yield ("seeds",), "cannot grow in a search. Use a number, and more in `search.confirm`."
    if spec.search and not (spec.search.samples or spec.search.budget):
        yield ("search", "samples"), "is missing. Add it, or a limit such as `budget: {hours: 2}`."
    if spec.search and (limit := spec.search.budget) and bool(limit.hours) == bool(limit.epochs):
        yield ("search", "budget"), "needs either `hours` or `epochs`, as in {hours: 2}."
    for cost, setting in spec.match:
        if setting and spec.search:
            yield ("match", cost), "cannot be used in a search. Bound it with `search.where`."
    if spec.where:
        yield ("where",), "narrows `runs_from`. To leave out cells of a grid, use `exclude`."
    if len({len(values) for values in spec.zip.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(values)}" for name, values in spec.zip.items())
        yield ("zip",), f"needs lists of one length, but {lengths}."
    if spec.search and not spec.search.space and not any(arm.space for arm in arms):
        yield ("search", "space"), "is missing or empty. Give a range for at least one setting."
    for arm in arms:
        if arm.space and not spec.search:
            yield (*arm.key, "space"), "needs a `search` section, with samples and an objective."
        set_by = {name: key for name, (_, key) in arm.stated.items()}
        varied = [(name, (*key, name)) for key, lists in _axes(spec, arm) for name in lists]
        varied += [(name, key) for name, (_, key) in _space(spec, arm).items()]
        for name, key in varied:
            overrides_inherited = name in arm.stated and (
                document.layer_of(key) > document.layer_of(set_by[name])
            )
            if name in set_by and not overrides_inherited:
                yield set_by[name], f"is also varied by {dotted(key)}. Keep one of them."
            set_by[name] = key


def _too_many_trials(spec: Spec) -> Iterator[Mistake]:
    per_cell = len(seed_list(spec.seeds))
    if spec.search:
        per_cell *= spec.search.samples or 1
        if confirm := spec.search.confirm:
            per_cell += (confirm.top or 1) * len(seed_list(confirm.seeds))
    trials = per_cell * sum(math.prod(_lengths(spec, arm)) for arm in _arms(spec))
    if trials > MAX_TRIALS:
        yield (), f"makes {trials:,} trials, and the limit is {MAX_TRIALS:,}. Split it."
