"""Refuse a value without effect: one that every cell overrides, or a variable that none reads."""

from collections.abc import Iterator, Sequence

from dtsweep.cells.blueprints import Blueprint
from dtsweep.spec.document import Key, Mistake, dotted
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import Spec
from dtsweep.spec.values import as_list

Override = tuple[Key, bool]
"""The key that decides a value for one cell, and whether it repeats the shared value."""


def overridden_values(loaded: LoadedSpec, blueprints: Sequence[Blueprint]) -> Iterator[Mistake]:
    """Find such values. A spec may override what it inherits, and vary a value of its `base`."""
    document = loaded.document
    for key, overrides in _shared_values(loaded.spec, blueprints):
        winners, repeats = zip(*overrides, strict=True)
        is_used = all(repeats) or any(winner[: len(key)] == key for winner in winners)
        if is_used or key not in document.places:
            continue
        layer, winning_layers = document.layer_of(key), list(map(document.layer_of, winners))
        if max(winning_layers) > layer:
            continue
        by_arms = all(winner[0] == "arms" and winner[2] != "grid" for winner in winners)
        if min(winning_layers) < layer or (by_arms and not any(repeats)):
            first = winners[0]
            if isinstance(first[-1], int):  # Name the whole axis.
                first = first[:-1]
            place = f"{dotted(first)} at {document.places[document.nearest(first)]}"
            cause = f"has no effect, since every cell overrides it, as with {place}."
            yield key, f"{cause} Remove one of them, or change the value there."


def unread_variables(loaded: LoadedSpec, blueprints: Sequence[Blueprint]) -> Iterator[Mistake]:
    """Find the variables that no formula reads. An inherited one may stay, unless it varies."""
    document, read = loaded.document, set[str]()
    for blueprint in blueprints:
        formulas = [f for name, f in blueprint.formulas.items() if name not in blueprint.space]
        read.update(*(formula.names for formula in (*formulas, *blueprint.constraints)))
    values = [blueprint.stated | blueprint.space for blueprint in blueprints]
    last_layer = max(document.layer_of(key) for cell in values for _, key in cell.values())
    for name in (name for name in loaded.spec.variables if name not in read):
        keys = {cell[name][1] for cell in values}
        key = max(sorted(keys, key=dotted), key=document.layer_of)
        varies = len(keys) > 1 or any(name in blueprint.space for blueprint in blueprints)
        if varies or document.layer_of(key) >= last_layer:
            example = f"lr: '= {name} * 16 / width'"
            yield key, f"has no effect, since no formula reads it. Write one such as {example}."


def _shared_values(
    spec: Spec, blueprints: Sequence[Blueprint]
) -> Iterator[tuple[Key, list[Override]]]:
    """Yield the key of each shared value, with what decides that value in each cell or arm."""
    arms = {blueprint.arm: spec.arms.get(blueprint.arm, {}) for blueprint in blueprints}
    for name, value in spec.base.items():
        if all(name in blueprint.stated for blueprint in blueprints):
            yield ("base", name), [_override(blueprint, name, value) for blueprint in blueprints]
    for name in spec.search.space if spec.search else ():
        deciding = (blueprint.space.get(name) or blueprint.stated[name] for blueprint in blueprints)
        yield ("search", "space", name), [(key, False) for _, key in deciding]
    for name in ("evaluate", "probes"):
        if all(name in sections for sections in arms.values()):
            shared = getattr(spec, name)
            yield (name,), [(("arms", arm, name), arms[arm][name] == shared) for arm in arms]
    resources = {arm: sections.get("resources", {}) for arm, sections in arms.items()}
    for name, value in spec.resources.items():
        if all(name in resources[arm] for arm in arms):
            key = "resources", name
            yield key, [(("arms", arm, *key), resources[arm][name] == value) for arm in arms]


def _override(blueprint: Blueprint, name: str, shared: object) -> Override:
    if name in blueprint.space:
        ranges, key = blueprint.space[name]
        # A range with a `when` leaves the shared value to the samples that do not satisfy it.
        if any("when" not in entry for entry in as_list(ranges)):
            return key, False
    value, key = blueprint.stated[name]
    return key, value == shared
