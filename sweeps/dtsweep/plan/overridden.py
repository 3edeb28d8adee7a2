"""Values that a spec gives to all its cells, and that no cell gets."""

from collections.abc import Iterator, Sequence

from dtsweep.cells.blueprints import Blueprint
from dtsweep.spec.document import Key, Mistake, dotted
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.values import listed

Override = tuple[Key, bool]
"""The key that decides a value for one cell, and whether that repeats the shared value."""


def overridden_values(loaded: LoadedSpec, blueprints: Sequence[Blueprint]) -> Iterator[Mistake]:
    """It is no mistake to override what a spec inherits, or to vary a value of its own `base`."""
    document = loaded.document
    for key, overrides in _shared_values(loaded, blueprints):
        if key not in document.places or any(winner[: len(key)] == key for winner, _ in overrides):
            continue
        own = document.layer_of(key)
        layers = [document.layer_of(winner) for winner, _ in overrides]
        repeats = [is_same for _, is_same in overrides]
        by_arms = all(winner[0] == "arms" and winner[2] != "grid" for winner, _ in overrides)
        if all(repeats) or max(layers) > own:
            continue
        if min(layers) < own or (by_arms and not any(repeats)):
            first = overrides[0][0]
            first = first[:-1] if isinstance(first[-1], int) else first  # An axis as a whole.
            place = f"{dotted(first)} at {document.places[document.nearest(first)]}"
            cause = f"has no effect, since every cell overrides it, as with {place}."
            yield key, f"{cause} Remove one of them, or change the value there."


def _shared_values(
    loaded: LoadedSpec, blueprints: Sequence[Blueprint]
) -> Iterator[tuple[Key, list[Override]]]:
    spec = loaded.spec
    arms = {each.arm: spec.arms.get(each.arm, {}) for each in blueprints}.items()
    for name, value in spec.base.items():
        if all(name in each.stated for each in blueprints):
            yield ("base", name), [_setting(each, name, value) for each in blueprints]
    for name in spec.search.space if spec.search else ():
        deciding = (each.space.get(name) or each.stated[name] for each in blueprints)
        yield ("search", "space", name), [(key, False) for _, key in deciding]
    for name in ("evaluate", "probes"):
        if all(name in own for _, own in arms):
            shared = getattr(spec, name)
            yield (name,), [(("arms", arm, name), own[name] == shared) for arm, own in arms]
    for name, value in spec.resources.items():
        given = {arm: own.get("resources", {}) for arm, own in arms}.items()
        if all(name in own for _, own in given):
            key = "resources", name
            yield key, [(("arms", arm, *key), own[name] == value) for arm, own in given]


def _setting(blueprint: Blueprint, name: str, value: object) -> Override:
    """A range that has a `when` leaves the shared value to the samples that do not meet it."""
    if name in blueprint.space:
        ranges, key = blueprint.space[name]
        if any("when" not in each for each in listed(ranges)):
            return key, False
    own, key = blueprint.stated[name]
    return key, own == value
