"""Warnings about parts of a spec that will run, but without the effect that was meant."""

from collections.abc import Iterable, Iterator
from functools import cache

from dtcore.config import Settings
from dtcore.config.parts import BUILT_IN, our_settings, part, parts_of
from dtsweep.cells.blueprints import Blueprint
from dtsweep.cells.build import can_be_probed
from dtsweep.cells.listed_tests import one_for_each_checkpoint
from dtsweep.spec.document import Key, Mistake
from dtsweep.spec.load import LoadedSpec
from dtsweep.store.ids import unused_settings
from dtsweep.text.words import listing


def warnings(blueprint: Blueprint) -> Iterator[Mistake]:
    settings = blueprint.settings()
    if blueprint.probes and not can_be_probed(settings):
        section = next(iter(blueprint.probes))[:-1]
        yield section, f"skips {settings.model} nets, which cannot iterate on and on."
    for key, entry in (*blueprint.evaluate.items(), *blueprint.probes.items()):
        every, had = (one_for_each_checkpoint(entry, n) for n in (2**62, settings.epochs))
        if len(had) < len(every):
            yield (*key, "checkpoint"), f"is skipped beyond a run's {settings.epochs} epochs."
    if blueprint.borrows:
        return
    epochs, stated = settings.epochs, blueprint.stated.keys()
    late = [milestone for milestone in settings.lr_milestones if milestone >= epochs]
    if late and settings.scheduler == "step" and stated & {"lr_milestones", "epochs"}:
        cause = f"leaves the milestone at {late[0]} beyond the last epoch, where it has no effect."
        yield blueprint.origin("lr_milestones", "epochs"), cause
    if settings.warmup_epochs > epochs:
        cause = (
            f"leaves {epochs} of a warm-up of {settings.warmup_epochs} epochs, so lr is never met."
        )
        yield blueprint.origin("warmup_epochs", "epochs"), cause


def without_effect(blueprints: Iterable[Blueprint]) -> Iterator[Mistake]:
    """A method's or an optimizer's own settings, where no cell that states them uses them."""
    idle: dict[Key, str] = {}
    used = set()
    for blueprint in (each for each in blueprints if not each.borrows):
        settings = blueprint.settings()
        for name in blueprint.stated.keys() & chosen_settings().keys() - blueprint.own:
            key = blueprint.origin(name)
            key = key[: key.index(name) + 1]  # An axis as a whole.
            if name in unused_settings(settings):
                idle[key] = f"has no effect {_why_idle(name, settings)}."
            else:
                used.add(key)
    yield from sorted((key, sentence) for key, sentence in idle.items() if key not in used)


@cache
def chosen_settings() -> dict[str, str]:
    """The settings that only some methods or optimizers have, each with the first that has it."""
    found: dict[str, str] = {}
    for role in ("method", "optimizer"):
        for name in BUILT_IN[role]:
            found = dict.fromkeys(our_settings(part(role, name)), name) | found
    return found


def _why_idle(name: str, settings: Settings) -> str:
    for kind in parts_of(settings):
        if why := kind.idle_settings(settings).get(name):
            return str(why)
    if (owner := chosen_settings()[name]) in BUILT_IN["optimizer"]:
        return f"on the optimizer {settings.optimizer}"
    if settings.halting != "none":
        return f"under `halting: {settings.halting}`. Remove it"
    return f"without `halting: {owner}`. Add it"


def overridden_arms(loaded: LoadedSpec) -> Iterator[Mistake]:
    """`--set` wins over an arm's own value, which may be what the arm is named after."""
    for name, value in loaded.overrides.items():
        arms = [arm for arm, own in loaded.spec.arms.items() if own.get(name, value) != value]
        if arms and len(loaded.spec.arms) > 1:
            yield (name,), f"replaces the value in {listing(arms)}, so their names may mislead."
