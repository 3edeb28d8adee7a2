"""From a path or a bundled name to a typed spec: `extends`, then `--set`, then validation."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dtcore.config.settings import COMMON
from dtcore.plugins.classes import PluginError, is_plugin, reload_plugins
from dtcore.plugins.folders import look_in
from dtsweep.spec import own_settings
from dtsweep.spec.bundled import bundled_specs
from dtsweep.spec.document import MAX_BYTES, MAX_DEPTH, Document, Key, dotted, parse
from dtsweep.spec.mistakes import SECTIONS, explain, unknown_key
from dtsweep.spec.schema import Spec, spec_with
from dtsweep.spec.values import SpecSetting, built_in_settings, described, listed
from dtsweep.text.errors import MOST_MISTAKES, UserError, suggest
from dtsweep.user_code.recording.imports import watch_imports
from dtsweep.user_code.stalls import watching

MERGED_BY_KEY = ("base", "resources")


@dataclass(frozen=True)
class LoadedSpec:
    spec: Spec
    overrides: dict[str, Any]
    """The settings of `--set`, which win over everything. Their keys are `(name,)`."""
    document: Document
    own: frozenset[str] = frozenset()
    """The settings that are those of the user's classes."""

    def as_written(self) -> dict[str, Any]:
        """The merged spec, with its values still as text."""
        return {**self.document.content, **({"--set": self.overrides} if self.overrides else {})}

    def as_it_was(self, written: dict[str, Any]) -> "LoadedSpec":
        """An earlier version, from what `as_written` gave then. It may raise `ValueError`."""
        content = {key: value for key, value in written.items() if key != "--set"}
        sets = written.get("--set", {}).items()
        overrides = {name: tuple(v) if isinstance(v, list) else v for name, v in sets}
        spec = type(self.spec).model_validate(content)
        return LoadedSpec(spec, overrides, Document(content, {(): "an earlier spec"}), self.own)


def load_spec(
    reference: str,
    sets: Sequence[str] = (),
    name: str | None = None,
    classes_of: Callable[[str], Iterable[str]] = lambda sweep: (),
) -> LoadedSpec:
    """Read a spec. `classes_of` names the classes of the sweep that `runs_from` refers to."""
    path = _locate(reference, Path(), "")
    folders: list[Path] = []
    document = _read(path, (), folders)
    look_in(*folders, Path())
    document.content.setdefault("name", path.stem)
    if name is not None:
        _graft(document, ("name",), Document(name, {(): "--name"}), ())

    document.top_layer += 1
    overrides: dict[str, Any] = {}
    early = {*COMMON, *SECTIONS}  # Any other may be a setting of the user's.
    built_in = [each for each in sets if re.split(r"[\s.\[=]", each.strip())[0] in early]
    _apply_all(built_in, document, overrides, built_in_settings())
    settings = _settings(document, overrides, classes_of)
    _apply_all([each for each in sets if each not in built_in], document, overrides, settings)
    try:
        spec = spec_with(settings, set(_keys(document.content))).model_validate(document.content)
    except ValidationError as error:
        first = error.errors()[: MOST_MISTAKES + 1]  # Mistake a suggestion is slow.
        found = [explain(each, document, list(settings)) for each in first]
        raise UserError(*sorted([*document.mistakes, *found], key=_by_line)) from None
    if document.mistakes:
        raise UserError(*document.mistakes)
    own = frozenset(
        name for name, each in settings.items() if each is not built_in_settings().get(name)
    )
    return LoadedSpec(spec, overrides, document, own)


def _settings(
    document: Document, overrides: dict[str, Any], classes_of: Callable[[str], Iterable[str]]
) -> dict[str, SpecSetting]:
    """The built-in settings, and those of the classes that the spec names."""
    named = {
        (name, own_settings.role_at(key)): key
        for key, name in own_settings.named_in(document.content | overrides)
    }
    for source in (s for s in listed(document.content.get("runs_from")) if isinstance(s, str)):
        named |= {(name, None): ("runs_from",) for name in classes_of(source) if is_plugin(name)}
    watch_imports()
    reload_plugins()
    settings, refusals = built_in_settings(), []
    for (name, role), key in named.items():
        try:
            with watching(f"{name}, which is being imported"):
                settings = own_settings.with_settings_of(name, settings, role)
        except PluginError as error:
            refusals.append(document.say(key, f"names {name}, which cannot be used. {error}"))
    if refusals:  # Until its classes load, there is no telling which of a spec's keys are wrong.
        raise UserError(*document.mistakes, *refusals)
    return settings


def _keys(content: Any) -> Iterator[str]:
    """Those of every mapping, however deep."""
    if isinstance(content, dict):
        yield from content
        content = list(content.values())
    for each in content if isinstance(content, list) else ():
        yield from _keys(each)


def _by_line(message: str) -> tuple[str, int]:
    source, _, line = message.partition(": ")[0].rpartition(":")
    return source, int(line) if line.isdecimal() else 0


def _locate(reference: str, folder: Path, context: str, child: Path | None = None) -> Path:
    path, bundled = folder / os.path.expanduser(reference), bundled_specs()  # noqa: PTH111
    if path.is_file() and not (reference in bundled and path == child):
        return path
    if reference in bundled:
        return bundled[reference]
    nearby = [
        str(Path(reference).with_name(f.name)) for f in path.parent.glob("*.y*ml") if path.name
    ]
    hint = suggest(reference, [*bundled, *nearby])
    raise UserError(f'{context}"{reference}" is neither a file nor a bundled spec. {hint}')


def _read(path: Path, children: tuple[Path, ...], folders: list[Path]) -> Document:
    """Read a spec and those that it extends, and add their folders to `folders`."""
    source = path.name if path in bundled_specs().values() else str(path)
    with path.open("rb") as file:
        document = parse(file.read(MAX_BYTES + 1), source)
    if not isinstance(document.content, dict):
        example = "`base: {problem: prefix_sums}`"
        raise UserError(
            document.say((), f"is {described(document.content)}. Start with {example}.")
        )

    if path not in bundled_specs().values():
        folders.append(path.parent)
    reference = document.content.pop("extends", None)
    if reference is None:
        return document
    if not isinstance(reference, str):
        raise UserError(document.say(("extends",), f"is {described(reference)}. Name one spec."))
    parent_path = _locate(reference, path.parent, document.say(("extends",), ""), path)
    lineage = (*children, path.resolve())
    if parent_path.resolve() in lineage or len(lineage) > MAX_DEPTH:
        chain = " -> ".join(each.name for each in (*lineage, parent_path))
        raise UserError(document.say(("extends",), f"does not end: {chain}. Remove one link."))

    merged = _read(parent_path, lineage, folders)
    merged.top_layer += 1
    merged.mistakes += document.mistakes
    merged.places[()] = document.places[()]
    for personal in ("name", *(["baseline"] if "arms" in document.content else [])):
        merged.content.pop(personal, None)
        merged.places.pop((personal,), None)
    for section, content in document.content.items():
        by_key = section in MERGED_BY_KEY and isinstance(merged.content.get(section), dict)
        if by_key and isinstance(content, dict | None):
            for key in content or ():
                _graft(merged, (section, key), document, (section, key))
        else:
            _graft(merged, (section,), document, (section,))
    return merged


def _graft(target: Document, key: Key, source: Document, source_key: Key) -> None:
    """Put a part of `source`, with its places, at `key` in `target`."""
    value, holder = source.content, target.content
    for part in source_key:
        value = value[part]
    for part in key[:-1]:
        holder = holder[part]
    holder[key[-1]] = value
    target.layers[key] = target.top_layer
    target.places = {k: place for k, place in target.places.items() if k[: len(key)] != key} | {
        key + k[len(source_key) :]: place
        for k, place in source.places.items()
        if k[: len(source_key)] == source_key
    }


def _apply_all(
    sets: list[str], document: Document, overrides: dict[str, Any], settings: dict[str, SpecSetting]
) -> None:
    for assignment in sets:
        try:
            _apply(assignment, document, overrides, settings)
        except UserError as error:
            document.mistakes.append(str(error))


def _apply(
    assignment: str, document: Document, overrides: dict[str, Any], settings: dict[str, SpecSetting]
) -> None:
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals or not name:
        raise UserError(f"--set {assignment}: write KEY=VALUE, as in `--set lr=1e-3`.")
    value = parse(text.encode(errors="replace"), f"--set {name}", lines=False)
    value.places = dict.fromkeys(value.places, "--set")
    document.mistakes += value.mistakes
    if name in settings:
        try:
            overrides[name] = settings[name].reader_among(settings)(value.content)
        except ValueError as error:
            raise UserError(f"--set: {name} {error}") from None
        document.places[(name,)], document.layers[(name,)] = "--set", document.top_layer
        return

    parts = name.replace("[", ".").replace("]", "").split(".")
    if parts[0] == "extends":
        raise UserError("--set: extends cannot be set here. Put it in a spec.")
    if parts[0] not in SECTIONS:
        wrong = name if parts[0] in (*settings, "hyp") else parts[0]
        raise UserError(f"--set: {name} {unknown_key(wrong, [*settings, *SECTIONS])}")
    _graft(document, _reach(document, parts), value, ())


def _reach(document: Document, parts: list[str]) -> Key:
    """The key for a dotted path, with the mappings on the way to it made."""
    holder: Any = document.content
    key: Key = ()
    while True:
        # An arm's name may have dots in it.
        joined = (".".join(parts[:n]) for n in range(len(parts), 0, -1))
        name = next((j for j in joined if isinstance(holder, dict) and j in holder), parts[0])
        parts = parts[name.count(".") + 1 :]
        part: str | int = name
        if isinstance(holder, list):
            if not name.isdecimal() or int(name) >= len(holder):
                last = len(holder) - 1
                raise UserError(f"--set: {dotted(key)} is a list. Name an entry from 0 to {last}.")
            part = int(name)
        elif not isinstance(holder, dict):
            raise UserError(f"--set: {dotted(key)} is a single value. Set it whole.")
        elif key == ("arms",) and parts and name not in holder:
            raise UserError(f'--set: there is no arm "{name}". {suggest(name, holder)}')
        elif parts and holder.get(name) is None:
            holder[name] = {}
            document.places[*key, name] = "--set"
        key = (*key, part)
        if not parts:
            return key
        holder = holder[part]
