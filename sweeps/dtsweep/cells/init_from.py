"""`init_from`: find the run that each seed starts from, and check that its weights fit."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from dtcore.build import METHOD, build_network, load_parent_weights
from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError
from dtcore.config import Settings
from dtcore.config.declaration import About, Setting
from dtcore.config.parts import settings_affecting
from dtsweep.cells.blueprints import Blueprint, Parent, matches
from dtsweep.cells.seeds import SPARE_SEEDS, search_seeds, seed_list
from dtsweep.spec import values
from dtsweep.spec.document import Mistake, parse
from dtsweep.spec.load import LoadedSpec
from dtsweep.store.ids import unused_settings
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Cell
from dtsweep.store.weights import why_unusable
from dtsweep.text.errors import UserError, suggest
from dtsweep.text.words import assignments, listing
from dtsweep.user_code.net_shapes import net_for_shapes


class ParentToRunError(UserError):
    """`init_from` names a spec that has not been run with all the seeds that are needed."""

    def __init__(self, spec: str, seeds: list[int], cause: str) -> None:
        super().__init__(f"This starts from the runs of {spec}. `dtsweep run` makes those first.")
        self.spec, self.sweep, self.seeds, self.cause = spec, Path(spec).stem, seeds, cause


def with_parents(
    blueprints: list[Blueprint], loaded: LoadedSpec, store: Store
) -> tuple[list[Blueprint], list[ParentToRunError]]:
    """Also return what must be run first, so that the rest of the spec can be checked before it."""
    seeds = seed_list(loaded.spec.seeds)
    if loaded.spec.search:
        seeds = [seed for use in search_seeds(loaded.spec, fine_tunes=True) for seed in use]
    find_parents = cache(lambda reference: _parents(reference, seeds, store))
    results, errors, to_run = [], [], []
    for blueprint in blueprints:
        reference, key = blueprint.stated.get("init_from", (None, ()))
        if reference and not blueprint.source:
            try:
                blueprint = replace(blueprint, parents=find_parents(reference))
            except UserError as error:
                message, query = loaded.document.say(key, str(error)), _query(reference)
                if isinstance(query, dict) and "spec" in query:
                    needed = _seeds_to_run(Path(query["spec"]).stem, seeds, store)
                    to_run.append(ParentToRunError(query["spec"], needed, message))
                else:
                    errors.append(message)
        results.append(blueprint)
    if errors:
        raise UserError(*dict.fromkeys(errors))
    return results, to_run


def _query(reference: str) -> Any:
    return parse(reference.encode(), "init_from").content


def _seeds_to_run(sweep: str, seeds: Sequence[int], store: Store) -> list[int]:
    """Return the seeds that need a parent, with those that the parent's sweep already has."""
    cells = store.sweep(sweep).tested_cells if sweep in store.sweep_names() else ()
    stored = (seed for cell in cells for seed in cell.runs)
    return list(dict.fromkeys([*stored, *(seed for seed in seeds if seed not in SPARE_SEEDS)]))


def parent_mistakes(blueprints: Iterable[Blueprint], store: Store) -> Iterator[Mistake]:
    """Check that each cell's net can load its first parent's weights. The others are alike."""
    for blueprint in blueprints:
        parent = next(iter(blueprint.parents.values()), None)
        if parent and (cause := _why_weights_misfit(blueprint.settings(), parent, store)):
            yield blueprint.origin("init_from"), f"names a run of another shape. {cause}"


def _why_weights_misfit(child: Settings, parent: Parent, store: Store) -> str | None:
    if child.code or parent.settings.code:  # The parent's classes may be gone, so try its weights.
        try:
            weights = Checkpoint.load(store.run(parent.id).checkpoint).best
            load_parent_weights(build_network(child), weights)
        except (CheckpointError, RuntimeError) as error:
            return str(error).split("\n\t")[:2][-1].strip()
        return None
    if _shape(child) == _shape(parent.settings):
        return None
    before, now = parent.settings.flat(), child.flat()
    unused = unused_settings(child) & unused_settings(parent.settings)
    differing = [name for name in now if now[name] != before.get(name) and name not in unused]
    names = [name for name in differing if name in settings_affecting("net")]
    # A feed-forward net grows with its depth, and parity's input with the size of its data.
    names = names or [name for name in differing if name in settings_affecting("test length")]
    parent_has = assignments({name: before.get(name) for name in names})
    return f"It has {parent_has}, and this run {assignments({name: now[name] for name in names})}."


def _shape(settings: Settings) -> object:
    weights = net_for_shapes(settings).state_dict().items()
    return settings.model, {n: w.shape for n, w in weights if not n.startswith(f"{METHOD}.")}


def _parents(reference: str, seeds: Sequence[int], store: Store) -> dict[int, Parent]:
    """Find each seed's parent. `reference` is a run's id, or YAML that names a sweep's cell."""
    query = _query(reference)
    if not isinstance(query, dict):
        return dict.fromkeys(seeds, _usable_parent(reference, "a run", store))
    sweep = query.get("sweep") or Path(query["spec"]).stem
    cell = _find_cell(sweep, query.get("where", {}), store)
    # Imported runs have no seeds, and no parent has those that a search adds by itself.
    in_turn = (s for s in seeds if cell.imported or (s >= SPARE_SEEDS.start and s not in cell.runs))
    runs = cell.runs | {seed: list(cell.runs.values())[seed % len(cell.runs)] for seed in in_turn}
    if missing := [str(seed) for seed in seeds if seed not in runs]:
        available = listing(list(map(str, runs)), 8)
        raise UserError(
            f'finds no parent for seed {listing(missing)}: the seeds of "{sweep}" are {available}. '
            "Use those, run it with more, or give one run's id."
        )
    return {s: _usable_parent(runs[s] or "", f'seed {s} of "{sweep}"', store) for s in seeds}


def _find_cell(name: str, where: dict[str, Any], store: Store) -> Cell:
    try:
        sweep = store.sweep(name)
    except UserError as error:
        raise UserError(f"names a parent that is missing. {error}") from None
    known = ["arm", *sweep.setting_names()]
    for unknown in where.keys() - known:
        hint = suggest(unknown, known)
        raise UserError(f"has {unknown} under where, which is no setting. {hint}")
    cells = sweep.tested_cells
    matching = [cell for cell in cells if matches(_typed(where, cell), cell.arm, cell.flat())]
    if len(matching) == 1:
        return matching[0]
    if matching:
        labels = listing([cell.label for cell in matching])
        raise UserError(f'is ambiguous: in "{name}", it matches {labels}. Choose one with `where`.')
    labels = listing([cell.label for cell in cells]) or "none yet"
    cause = f'no cell of "{name}" matches. It has {labels}.'
    raise UserError(f"names a parent that is missing: {cause}")


def _typed(where: dict[str, Any], cell: Cell) -> dict[str, list[Any]]:
    """Parse the values of `where`. A user's class may be gone, so go by the stored types."""
    readers = values.built_in_settings() | {
        name: values.spec_setting(Setting(name, type(value) | None, None, About()), values.text)
        for name, value in (*cell.settings.own, *cell.variables.items(), ("arm", cell.arm))
        if value is not None
    }
    typed: dict[str, list[Any]] = {name: [] for name in where}
    for name, text in where.items():
        read = readers[name].read if name in readers else values.optional(values.text)
        with suppress(ValueError):  # A value of the wrong type matches no cell.
            typed[name].append(read(text))
    return typed


def _usable_parent(run_id: str, what: str, store: Store) -> Parent:
    run = store.run(run_id)
    if (record := run.record()) is None or not run.checkpoint.exists():
        raise UserError(f"names {what} that is missing: {store.root} has no weights of {run_id}.")
    if record.state != "complete":
        cause = "diverged" if record.state == "diverged" else "has not finished training"
        raise UserError(f"names {what}, which {cause}. Finish it, or choose another.")
    if why := why_unusable(run, record):
        raise UserError(f"names {what}, which cannot be used: {why}.")
    return Parent(run_id, record.settings)
