"""From a path or a bundled name to a typed spec: `extends`, then `--set`, then validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dtsweep.errors import UserError, suggest
from dtsweep.spec.bundled import bundled_specs
from dtsweep.spec.document import MAX_BYTES, MAX_DEPTH, Document, Key, dotted, parse
from dtsweep.spec.mistakes import SECTIONS, explain, unknown_key
from dtsweep.spec.schema import Spec
from dtsweep.spec.values import SETTING_READERS, described

MERGED_BY_KEY = ("base", "resources")


@dataclass(frozen=True)
class LoadedSpec:
    spec: Spec
    overrides: dict[str, Any]
    """The settings of `--set`, which win over everything. Their keys are `(name,)`."""
    document: Document

    def as_written(self) -> dict[str, Any]:
        """The merged spec, with its values still as text."""
        return {**self.document.content, **({"--set": self.overrides} if self.overrides else {})}


def load_spec(reference: str, sets: Sequence[str] = (), name: str | None = None) -> LoadedSpec:
    path = _locate(reference, Path(), "")
    document = _read(path, ())
    document.content.setdefault("name", path.stem)
    if name is not None:
        _graft(document, ("name",), Document(name, {(): "--name"}), ())

    overrides: dict[str, Any] = {}
    for assignment in sets:
        try:
            _apply(assignment, document, overrides)
        except UserError as error:
            document.mistakes.append(str(error))
    try:
        spec = Spec.model_validate(document.content)
    except ValidationError as error:
        found = [explain(each, document) for each in error.errors()]
        raise UserError(*sorted([*document.mistakes, *found], key=_by_line)) from None
    if document.mistakes:
        raise UserError(*document.mistakes)
    return LoadedSpec(spec, overrides, document)


def _by_line(message: str) -> tuple[str, int]:
    source, _, line = message.partition(": ")[0].rpartition(":")
    return source, int(line) if line.isdecimal() else 0


def _locate(reference: str, folder: Path, context: str, child: Path | None = None) -> Path:
    path, bundled = folder / Path(reference).expanduser(), bundled_specs()
    if path.is_file() and not (reference in bundled and path == child):
        return path
    if reference in bundled:
        return bundled[reference]
    nearby = [
        str(Path(reference).with_name(f.name)) for f in path.parent.glob("*.y*ml") if path.name
    ]
    hint = suggest(reference, [*bundled, *nearby])
    raise UserError(f'{context}"{reference}" is neither a file nor a bundled spec. {hint}')


def _read(path: Path, children: tuple[Path, ...]) -> Document:
    source = path.name if path in bundled_specs().values() else str(path)
    with path.open("rb") as file:
        document = parse(file.read(MAX_BYTES + 1), source)
    if not isinstance(document.content, dict):
        example = "`base: {problem: prefix_sums}`"
        raise UserError(
            document.say((), f"is {described(document.content)}. Start with {example}.")
        )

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

    merged = _read(parent_path, lineage)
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
    target.places = {k: place for k, place in target.places.items() if k[: len(key)] != key} | {
        key + k[len(source_key) :]: place
        for k, place in source.places.items()
        if k[: len(source_key)] == source_key
    }


def _apply(assignment: str, document: Document, overrides: dict[str, Any]) -> None:
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals or not name:
        raise UserError(f"--set {assignment}: write KEY=VALUE, as in `--set lr=1e-3`.")
    value = parse(text.encode(errors="replace"), f"--set {name}", lines=False)
    value.places = dict.fromkeys(value.places, "--set")
    document.mistakes += value.mistakes
    if name in SETTING_READERS:
        try:
            overrides[name] = SETTING_READERS[name](value.content)
        except ValueError as error:
            raise UserError(f"--set: {name} {error}") from None
        document.places[(name,)] = "--set"
        return

    parts = name.replace("[", ".").replace("]", "").split(".")
    if parts[0] == "extends":
        raise UserError("--set: extends cannot be set here. Put it in a spec.")
    if parts[0] not in SECTIONS:
        raise UserError(f"--set: {name} {unknown_key(parts[0], [*SETTING_READERS, *SECTIONS])}")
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
