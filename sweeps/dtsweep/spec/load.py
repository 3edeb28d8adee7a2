"""Loading a spec from a path or a bundled name: `extends`, then `--set`, then validation."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dtcore.config.settings import COMMON
from dtcore.plugins.classes import PluginError, is_plugin, reload_plugins
from dtcore.plugins.folders import look_in
from dtsweep.spec import user_settings
from dtsweep.spec.bundled import bundled_specs
from dtsweep.spec.document import MAX_BYTES, MAX_DEPTH, Document, Key, dotted, parse
from dtsweep.spec.mistakes import SECTIONS, explain, unknown_key
from dtsweep.spec.schema import Spec
from dtsweep.spec.settings_schema import spec_model
from dtsweep.spec.values import SpecSetting, as_list, built_in_settings, described
from dtsweep.spec.variables import declared_variables
from dtsweep.text.errors import MOST_MISTAKES, UserError, suggest
from dtsweep.user_code.recording.imports import watch_imports
from dtsweep.user_code.stalls import warn_if_slow

MERGED_BY_KEY = ("variables", "base", "resources")
BEST_SPEC = re.compile(r"results/sweeps/([\w.-]+)/best\.yaml")


@dataclass(frozen=True)
class LoadedSpec:
    spec: Spec
    overrides: dict[str, Any]
    """The settings from `--set`, which win over all others. Their document key is `(name,)`."""
    document: Document
    user_settings: frozenset[str] = frozenset()
    """The names of the settings that the user's classes declare."""

    def as_written(self) -> dict[str, Any]:
        """Return the merged spec, with its values still as text."""
        return {**self.document.content, **({"--set": self.overrides} if self.overrides else {})}

    def earlier_version(self, written: dict[str, Any]) -> "LoadedSpec":
        """Load an earlier version from its stored `as_written`. This may raise `ValueError`."""
        content = {key: value for key, value in written.items() if key != "--set"}
        sets = written.get("--set", {}).items()
        overrides = {name: tuple(v) if isinstance(v, list) else v for name, v in sets}
        spec = type(self.spec).model_validate(content)
        document = Document(content, {(): "an earlier spec"})
        return LoadedSpec(spec, overrides, document, self.user_settings)


def load_spec(
    reference: str,
    sets: Sequence[str] = (),
    name: str | None = None,
    classes_of: Callable[[str], Iterable[str]] = lambda sweep: (),
    results: Path = Path("results"),
) -> LoadedSpec:
    """Read a spec. `classes_of` gives the class names of a sweep that `runs_from` refers to."""
    path = _locate(reference, Path(), "", results)
    folders: list[Path] = []
    document = _read(path, (), folders, results)
    look_in(*folders, Path())
    document.content.setdefault("name", path.stem)
    if name is not None:
        _graft(document, ("name",), Document(name, {(): "--name"}), ())

    document.top_layer += 1
    overrides: dict[str, Any] = {}
    # A `--set` may name a user's class, whose settings a later `--set` may then use.
    known = {*COMMON, *SECTIONS}
    early = [text for text in sets if re.split(r"[\s.\[=]", text.strip())[0] in known]
    _apply_sets(early, document, overrides, built_in_settings())
    settings = _all_settings(document, overrides, classes_of)
    users = frozenset(key for key in settings if settings[key] is not built_in_settings().get(key))
    settings = settings | declared_variables(document, settings)
    _apply_sets([text for text in sets if text not in early], document, overrides, settings)
    model = spec_model(settings, only=set(_nested_keys(document.content)))
    try:
        spec = model.model_validate(document.content)
    except ValidationError as error:
        # Suggestions are slow to compute, so only the first errors get one.
        first = error.errors()[: MOST_MISTAKES + 1]
        messages = [explain(details, document, list(settings)) for details in first]
        raise UserError(*sorted([*document.mistakes, *messages], key=_file_and_line)) from None
    if document.mistakes:
        raise UserError(*document.mistakes)
    return LoadedSpec(spec, overrides, document, users)


def _all_settings(
    document: Document, overrides: dict[str, Any], classes_of: Callable[[str], Iterable[str]]
) -> dict[str, SpecSetting]:
    """Return the built-in settings and those of the user's classes that the spec names."""
    named = {
        (name, user_settings.role_at(key)): key
        for key, name in user_settings.classes_named_in(document.content | overrides)
    }
    for source in (s for s in as_list(document.content.get("runs_from")) if isinstance(s, str)):
        named |= {(name, None): ("runs_from",) for name in classes_of(source) if is_plugin(name)}
    watch_imports()
    reload_plugins()
    settings = built_in_settings()
    refusals = []
    for (name, role), key in named.items():
        try:
            with warn_if_slow(f"{name}, which is being imported"):
                settings = user_settings.with_settings_of(name, settings, role)
        except PluginError as error:
            refusals.append(document.say(key, f"names {name}, which cannot be used. {error}"))
    if refusals:  # Until its classes load, there is no telling which of a spec's keys are wrong.
        raise UserError(*document.mistakes, *refusals)
    return settings


def _nested_keys(content: Any) -> Iterator[str]:
    if isinstance(content, dict):
        yield from content
        content = list(content.values())
    if isinstance(content, list):
        for item in content:
            yield from _nested_keys(item)


def _file_and_line(message: str) -> tuple[str, int]:
    source, _, line = message.partition(": ")[0].rpartition(":")
    return source, int(line) if line.isdecimal() else 0


def _locate(
    reference: str, folder: Path, context: str, results: Path, child: Path | None = None
) -> Path:
    """Find a spec's file. A file that extends its own name extends the bundled spec."""
    path = folder / os.path.expanduser(reference)  # noqa: PTH111
    bundled = bundled_specs()
    if path.is_file() and not (reference in bundled and path == child):
        return path
    if reference in bundled:
        return bundled[reference]
    if search := BEST_SPEC.fullmatch(reference):  # It is in the results folder, wherever that is.
        if (best := results / "sweeps" / search[1] / "best.yaml").is_file():
            return best
        raise UserError(f"{context}{best} is not there yet. Run the search {search[1]} first.")
    files = path.parent.glob("*.y*ml") if path.name else ()
    nearby = [str(Path(reference).with_name(file.name)) for file in files]
    hint = suggest(reference, [*bundled, *nearby])
    raise UserError(f'{context}"{reference}" is neither a file nor a bundled spec. {hint}')


def _read(path: Path, children: tuple[Path, ...], folders: list[Path], results: Path) -> Document:
    """Read a spec and those that it extends, and add their folders to `folders`."""
    is_bundled = path in bundled_specs().values()
    with path.open("rb") as file:
        document = parse(file.read(MAX_BYTES + 1), path.name if is_bundled else str(path))
    if not isinstance(document.content, dict):
        way_out = "Start with `base: {problem: prefix_sums}`."
        raise UserError(document.say((), f"is {described(document.content)}. {way_out}"))

    if not is_bundled:
        folders.append(path.parent)
    reference = document.content.pop("extends", None)
    if reference is None:
        return document
    if not isinstance(reference, str):
        raise UserError(document.say(("extends",), f"is {described(reference)}. Name one spec."))
    parent_path = _locate(reference, path.parent, document.say(("extends",), ""), results, path)
    lineage = (*children, path.resolve())
    if parent_path.resolve() in lineage or len(lineage) > MAX_DEPTH:
        chain = " -> ".join(link.name for link in (*lineage, parent_path))
        raise UserError(document.say(("extends",), f"does not end: {chain}. Remove one link."))

    merged = _read(parent_path, lineage, folders, results)
    merged.top_layer += 1
    merged.mistakes += document.mistakes
    merged.places[()] = document.places[()]
    for not_inherited in ("name", "baseline") if "arms" in document.content else ("name",):
        merged.content.pop(not_inherited, None)
        merged.places.pop((not_inherited,), None)
    for section, content in document.content.items():
        by_key = section in MERGED_BY_KEY and isinstance(merged.content.get(section), dict)
        if by_key and isinstance(content, dict | None):
            for key in content or ():
                _graft(merged, (section, key), document, (section, key))
        else:
            _graft(merged, (section,), document, (section,))
    return merged


def _graft(target: Document, key: Key, source: Document, source_key: Key) -> None:
    """Copy the value at `source_key` in `source` to `key` in `target`, with its line numbers."""
    holder = reduce(getitem, key[:-1], target.content)
    holder[key[-1]] = reduce(getitem, source_key, source.content)
    target.layers[key] = target.top_layer
    target.places = {k: place for k, place in target.places.items() if k[: len(key)] != key}
    for inner_key, place in source.places.items():
        if inner_key[: len(source_key)] == source_key:
            target.places[key + inner_key[len(source_key) :]] = place


def _apply_sets(
    sets: list[str], document: Document, overrides: dict[str, Any], settings: dict[str, SpecSetting]
) -> None:
    for assignment in sets:
        try:
            _apply_set(assignment, document, overrides, settings)
        except UserError as error:
            document.mistakes.append(str(error))


def _apply_set(
    assignment: str, document: Document, overrides: dict[str, Any], settings: dict[str, SpecSetting]
) -> None:
    name, equals, text = map(str.strip, assignment.partition("="))
    if not equals or not name:
        raise UserError(f"--set {assignment}: write KEY=VALUE, as in `--set lr=1e-3`.")
    value = parse(text.encode(errors="replace"), f"--set {name}", lines=False)
    value.places = dict.fromkeys(value.places, "--set")
    document.mistakes += value.mistakes
    if name in settings:
        try:
            overrides[name] = settings[name].formula_reader(settings)(value.content)
        except ValueError as error:
            raise UserError(f"--set: {name} {error}") from None
        document.places[(name,)] = "--set"
        document.layers[(name,)] = document.top_layer
        return

    steps = name.replace("[", ".").replace("]", "").split(".")
    if steps[0] == "extends":
        raise UserError("--set: extends cannot be set here. Put it in a spec.")
    if steps[0] not in SECTIONS:
        wrong = name if steps[0] in (*settings, "hyp") else steps[0]
        raise UserError(f"--set: {name} {unknown_key(wrong, [*settings, *SECTIONS])}")
    _graft(document, _make_path(document, steps), value, ())


def _make_path(document: Document, steps: list[str]) -> Key:
    """Return the key for a dotted path, and create any missing mappings on the way to it."""
    holder: Any = document.content
    key: Key = ()
    while True:
        # An arm's name may have dots in it.
        joined = (".".join(steps[:n]) for n in range(len(steps), 0, -1))
        name = next((j for j in joined if isinstance(holder, dict) and j in holder), steps[0])
        steps = steps[name.count(".") + 1 :]
        step: str | int = name
        if isinstance(holder, list):
            if not name.isdecimal() or int(name) >= len(holder):
                last = len(holder) - 1
                raise UserError(f"--set: {dotted(key)} is a list. Name an entry from 0 to {last}.")
            step = int(name)
        elif not isinstance(holder, dict):
            raise UserError(f"--set: {dotted(key)} is a single value. Set it whole.")
        elif key == ("arms",) and steps and name not in holder:
            raise UserError(f'--set: there is no arm "{name}". {suggest(name, holder)}')
        elif steps and holder.get(name) is None:
            holder[name] = {}
            document.places[*key, name] = "--set"
        key = (*key, step)
        if not steps:
            return key
        holder = holder[step]
