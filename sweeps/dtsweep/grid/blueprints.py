"""Expanding a spec's arms and axes. Each value remembers which key of the spec set it."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dtcore.config import SETTING_FIELDS, Settings
from dtcore.problems import PROBLEMS, settings_for
from dtsweep.errors import UserError, suggest
from dtsweep.grid.sizes import Entry, one_for_each_size
from dtsweep.spec.document import Key, Mistake, dotted
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import ARM_SECTIONS, MAX_TRIALS, EvaluationSpec, Growing, ProbeSpec, Spec
from dtsweep.store.records import DEFAULT_ARM, Cell, Resources
from dtsweep.words import assignments

Stated = dict[str, tuple[Any, Key]]
"""Settings, each with its value and its key."""


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """A cell before it has seeds and ids. In a search, its samples are drawn over it."""

    arm: str
    axes: tuple[str, ...]
    stated: Stated
    evaluate: dict[Key, EvaluationSpec]
    probes: dict[Key, ProbeSpec]
    resources: Resources
    borrows: Cell | None = None
    """Under `runs_from`, the cell whose runs it measures."""

    def settings(self) -> Settings:
        return self.borrows.settings if self.borrows else _settings(self.stated)

    def each_size(self, entries: Mapping[Key, Entry]) -> list[tuple[Key, Entry]]:
        """The entries of `evaluate` or `probes`, with one for each size that an entry lists."""
        problem = self.stated["problem"][0]
        return [(key, each) for key in entries for each in one_for_each_size(entries[key], problem)]

    def drawn(self, values: Mapping[str, Any]) -> "Blueprint":
        searched = {name: (value, ("search", "space", name)) for name, value in values.items()}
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
    seeds = seeds.most if isinstance(seeds, Growing) else seeds
    return range(first, first + seeds) if isinstance(seeds, int) else seeds


def baseline_of(spec: Spec) -> str:
    return spec.baseline or _arms(spec)[0].name


def expand(loaded: LoadedSpec) -> list[Blueprint]:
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
            matched = _exclusions(spec, arm.name, stated | overrides)
            # An entry whose cells `--set` has changed is not a mistake.
            unmatched -= matched | _exclusions(
                spec, arm.name, stated if "problem" in stated else overrides | stated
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


def _settings(stated: Stated) -> Settings:
    """An axis may give a cell the setting of a class that only other cells have. It is kept."""
    values = {name: value for name, (value, _) in stated.items()}
    own_values = {name: values.pop(name) for name in values.keys() - SETTING_FIELDS.keys()}
    try:
        settings = settings_for(**values)
    except (ValueError, TypeError) as error:  # Such as for a user's `defaults`.
        raise UserError(f"{values['problem']} cannot be used. {error}") from None
    own = dict(settings.own) | own_values
    return replace(settings, own=tuple(sorted(own.items()))) if own_values else settings


def _stated(values: Mapping[str, Any], key: Key) -> Stated:
    return {name: (v, (*key, name)) for name, v in values.items() if name not in ARM_SECTIONS}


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


def _exclusions(spec: Spec, arm: str, stated: Stated) -> set[int]:
    if not spec.exclude:
        return set()
    settings = _settings(stated)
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
    if spec.where:
        yield ("where",), "narrows `runs_from`. To leave out cells of a grid, use `exclude`."
    if len({len(values) for values in spec.zip.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(values)}" for name, values in spec.zip.items())
        yield ("zip",), f"needs lists of one length, but {lengths}."
    space = spec.search.space if spec.search else {}
    for arm in arms:
        seen = {name: key for name, (_, key) in arm.stated.items()}
        for key, axes in (*_grids(spec, arm), (("zip",), spec.zip), (("search", "space"), space)):
            for name in axes:
                if name in seen:
                    yield seen[name], f"is also varied by {dotted((*key, name))}. Keep one of them."
                seen[name] = (*key, name)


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
