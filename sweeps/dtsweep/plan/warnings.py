"""Warn of things in a spec that will run, but without the effect that was meant."""

import sys
from collections.abc import Iterable, Iterator
from functools import cache

from dtcore.config import Settings
from dtcore.config.parts import BUILT_IN, built_in_settings_of, part, parts_of
from dtsweep.cells.blueprints import Blueprint
from dtsweep.cells.build import can_be_probed
from dtsweep.cells.listed_tests import one_for_each_checkpoint
from dtsweep.spec.document import Key, Mistake
from dtsweep.spec.load import LoadedSpec
from dtsweep.store.ids import unused_settings
from dtsweep.text.words import listing


def skipped_work(blueprint: Blueprint) -> Iterator[Mistake]:
    """Warn of probes, checkpoints, milestones and warm-up epochs that a run will never reach."""
    settings = blueprint.settings()
    epochs, stated = settings.epochs, blueprint.stated.keys()
    if blueprint.probes and not can_be_probed(settings):
        section = next(iter(blueprint.probes))[:-1]
        yield section, f"skips {settings.model} nets, which cannot iterate on and on."
    for key, entry in (*blueprint.evaluate.items(), *blueprint.probes.items()):
        if one_for_each_checkpoint(entry, epochs) != one_for_each_checkpoint(entry, sys.maxsize):
            yield (*key, "checkpoint"), f"is skipped beyond a run's {epochs} epochs."
    if blueprint.source:
        return
    late = [milestone for milestone in settings.lr_milestones if milestone >= epochs]
    if late and settings.scheduler == "step" and stated & {"lr_milestones", "epochs"}:
        cause = f"leaves the milestone at {late[0]} beyond the last epoch, where it has no effect."
        yield blueprint.origin("lr_milestones", "epochs"), cause
    if settings.warmup_epochs > epochs:
        cause = f"makes a warm-up of {settings.warmup_epochs} epochs in a run of {epochs}"
        yield blueprint.origin("warmup_epochs", "epochs"), f"{cause}, so lr is never reached."


def unused_part_settings(blueprints: Iterable[Blueprint]) -> list[Mistake]:
    """Warn of a method's or an optimizer's setting if no cell that is given it uses it."""
    unused: dict[Key, str] = {}
    used = set()
    for blueprint in (blueprint for blueprint in blueprints if not blueprint.source):
        settings = blueprint.settings()
        for name in blueprint.stated.keys() & _setting_owners().keys() - blueprint.user_settings:
            key = blueprint.origin(name)
            key = key[: key.index(name) + 1]  # Name the whole axis.
            if name in unused_settings(settings):
                unused[key] = f"has no effect {_why_unused(name, settings)}."
            else:
                used.add(key)
    return sorted((key, sentence) for key, sentence in unused.items() if key not in used)


@cache
def _setting_owners() -> dict[str, str]:
    """Map each setting of a method or an optimizer to the first built-in one that declares it."""
    owners: dict[str, str] = {}
    for role in ("method", "optimizer"):
        for name in BUILT_IN[role]:
            owners = dict.fromkeys(built_in_settings_of(part(role, name)), name) | owners
    return owners


def _why_unused(name: str, settings: Settings) -> str:
    for part_class in parts_of(settings):
        if why := part_class.unused_settings(settings).get(name):
            return str(why)
    if (owner := _setting_owners()[name]) in BUILT_IN["optimizer"]:
        return f"on the optimizer {settings.optimizer}"
    if settings.halting != "none":
        return f"under `halting: {settings.halting}`. Remove it"
    return f"without `halting: {owner}`. Add it"


def overridden_arms(loaded: LoadedSpec) -> Iterator[Mistake]:
    """Warn where `--set` replaces an arm's value, which the arm may be named after."""
    for name, value in loaded.overrides.items():
        arms = [arm for arm, values in loaded.spec.arms.items() if values.get(name, value) != value]
        if arms and len(loaded.spec.arms) > 1:
            yield (name,), f"replaces the value in {listing(arms)}, so their names may mislead."
