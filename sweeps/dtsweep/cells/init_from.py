"""`init_from`: finding the run that each seed starts from, and checking that its weights fit."""

from collections.abc import Sequence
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
from dtsweep.cells.blueprints import Blueprint, RunRef, confirming_seeds, matches, seed_list
from dtsweep.spec import values
from dtsweep.spec.document import parse
from dtsweep.spec.load import LoadedSpec
from dtsweep.store.ids import unused_settings
from dtsweep.store.records import Cell
from dtsweep.store.store import Store
from dtsweep.store.weights import why_unusable
from dtsweep.text.errors import UserError, suggest
from dtsweep.text.words import assignments, listing
from dtsweep.user_code.net_shapes import net_for_shapes


def with_parents(blueprints: list[Blueprint], loaded: LoadedSpec, store: Store) -> list[Blueprint]:
    seeds = [*seed_list(loaded.spec.seeds), *confirming_seeds(loaded.spec)]
    find, found, refusals = cache(lambda reference: _parents(reference, seeds, store)), [], []
    for each in blueprints:
        stated = "init_from" in each.stated and not each.borrows
        reference = each.stated["init_from"][0] if stated else None
        try:
            found.append(replace(each, parents=find(reference)) if reference else each)
        except UserError as error:
            refusals.append(loaded.document.say(each.origin("init_from"), str(error)))
    if refusals:
        raise UserError(*dict.fromkeys(refusals))
    return found


def misfit(settings: Settings, parent: RunRef, store: Store) -> str | None:
    """Why the parent's weights cannot be loaded into this run's net, if they cannot."""
    before = parent.settings
    if settings.code or before.code:
        cause = _weights_misfit(settings, store.run(parent.id).checkpoint)
    elif _shape(settings) == _shape(before):
        cause = None
    else:
        unread = unused_settings(settings) & unused_settings(before)
        differing = [
            n for n, v in settings.flat().items() if v != before.value(n) and n not in unread
        ]
        # A feed-forward net grows with its depth, and parity's input with the size of its data.
        names = [name for name in differing if name in settings_affecting("net")] or [
            name for name in differing if name in settings_affecting("test length")
        ]
        its, own = (assignments({n: each.value(n) for n in names}) for each in (before, settings))
        cause = f"It has {its}, and this run {own}."
    return cause and f"names a run of another shape. {cause}"


def _shape(settings: Settings) -> object:
    weights = net_for_shapes(settings).state_dict().items()
    return settings.model, {n: w.shape for n, w in weights if not n.startswith(f"{METHOD}.")}


def _weights_misfit(settings: Settings, checkpoint: Path) -> str | None:
    """The parent's own classes may be gone, so its weights must speak for it."""
    try:
        load_parent_weights(build_network(settings), Checkpoint.load(checkpoint).best)
    except (CheckpointError, RuntimeError) as error:
        return str(error).split("\n\t")[:2][-1].strip()
    return None


def _parents(reference: str, seeds: Sequence[int], store: Store) -> dict[int, RunRef]:
    wanted = parse(reference.encode(), "init_from").content
    if not isinstance(wanted, dict):
        return dict.fromkeys(seeds, _usable(reference, "a run", store))
    cell, sweep = _cell(wanted["sweep"], wanted.get("where", {}), store), wanted["sweep"]
    runs = cell.runs
    if cell.imported:  # Its runs have no seeds, so ours take them in turn.
        runs = {seed: list(runs.values())[seed % len(runs)] for seed in seeds}
    if missing := [str(seed) for seed in seeds if seed not in runs]:
        has = listing(list(map(str, runs)), 8)
        raise UserError(
            f'finds no parent for seed {listing(missing)}: the seeds of "{sweep}" are {has}. '
            "Use those, run it with more, or give one run's id."
        )
    return {s: _usable(runs[s] or "", f'seed {s} of "{sweep}"', store) for s in seeds}


def _cell(name: str, where: dict[str, Any], store: Store) -> Cell:
    try:
        sweep = store.sweep(name)
    except UserError as error:
        raise UserError(f"names a parent that is missing. {error}") from None
    known = ["arm", *sweep.setting_names()]
    for unknown in where.keys() - known:
        raise UserError(
            f"has {unknown} under where, which is no setting. {suggest(unknown, known)}"
        )
    cells = sweep.tested_cells
    matching = [cell for cell in cells if matches(_read(where, cell), cell.arm, cell.settings)]
    if len(matching) == 1:
        return matching[0]
    if matching:
        labels = listing([cell.label for cell in matching])
        raise UserError(f'is ambiguous: in "{name}", it matches {labels}. Choose one with `where`.')
    labels = listing([cell.label for cell in cells]) or "none yet"
    raise UserError(
        f'names a parent that is missing: no cell of "{name}" matches. It has {labels}.'
    )


def _read(where: dict[str, Any], cell: Cell) -> dict[str, list[Any]]:
    """The parent's classes may be gone, so their settings are read by the types of their values."""
    readers = values.built_in_settings() | {
        name: values.as_in_a_spec(Setting(name, type(value) | None, None, About()), values.text)
        for name, value in (*cell.settings.own, ("arm", cell.arm))
        if value is not None
    }
    wanted: dict[str, list[Any]] = {name: [] for name in where}
    for name in where:
        with suppress(ValueError):
            wanted[name].append(
                readers[name].read(where[name])
                if name in readers
                else values.optional(values.text)(where[name])
            )
    return wanted


def _usable(run_id: str, what: str, store: Store) -> RunRef:
    run = store.run(run_id)
    if (record := run.record()) is None or not run.checkpoint.exists():
        raise UserError(f"names {what} that is missing: {store.root} has no weights of {run_id}.")
    if record.state != "complete":
        cause = "diverged" if record.state == "diverged" else "has not finished training"
        raise UserError(f"names {what}, which {cause}. Finish it, or choose another.")
    if why := why_unusable(run, record):
        raise UserError(f"names {what}, which cannot be used: {why}.")
    return RunRef(run_id, record.settings)
