"""Importing a user's modules alike in every process, and starting each run from that."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from dtcore import problems
from dtcore.plugins import classes, folders
from dtsweep.user_code.recording import audit_hook
from dtsweep.user_code.recording.inputs import Accesses, hash_of
from dtsweep.user_code.recording.module_state import Undo, saved_state
from dtsweep.user_code.recording.outputs import note_outputs, was_edited

_on_import: dict[Path, Accesses] = {}
"""What each module read and wrote as it was imported."""
_imported: dict[str, ModuleType] = {}
_undos: list[Undo] = []


def watch_imports() -> None:
    """From now on, record a user's imports. They are made again if their inputs have changed."""
    if classes.importing is not _importing or any(map(_has_changed, _on_import.values())):
        classes.importing = _importing
        classes.reload_plugins(anew=True)
        _on_import.clear()


def _has_changed(accesses: Accesses) -> bool:
    read = (name for name in accesses.read if name not in accesses.written)
    return any(hash_of(name) != accesses.read[name] for name in read) or any(
        was_edited(name, writer) for name, writer in accesses.written.items()
    )


def accesses_on_import(files: Iterable[Path]) -> Accesses:
    found = Accesses()
    for file in files:
        found.add(_on_import.get(file, Accesses()))
    return found


def start_afresh() -> None:
    """Undo what the user's code has cached or imported since its modules were imported."""
    for undo in _undos:
        undo()
    for name in _users_modules().keys() - _imported.keys():
        del sys.modules[name]
    problems.forget_instances()


@contextmanager
def _importing() -> Iterator[None]:
    """What a module draws at random as it is imported is the same in every process."""
    from dtcore.devices.seeding import seeded_with  # It loads torch, as whatever trains has done.

    live = _users_modules()
    if any(live.get(name) is not module for name, module in _imported.items()):
        _forget_what_they_loaded()
    start_afresh()
    try:
        with audit_hook.recording() as accesses, folders.noting_added_paths(), seeded_with(0):
            yield
    finally:
        modules = _users_modules()
        new = (module for name, module in modules.items() if name not in _imported)
        _on_import.update({Path(module.__file__ or ""): Accesses() for module in new} | accesses)
        for own in accesses.values():
            note_outputs(own.written, own.read)
        _imported.clear()
        _imported.update(modules)
        _undos[:] = saved_state(modules.values())


def _forget_what_they_loaded() -> None:
    """The user's modules were edited, so they must load their helpers and add paths anew."""
    for name, module in _users_modules().items():
        if module.__file__ in audit_hook.loaded_files or _imported.get(name) is not module:
            del sys.modules[name]
    kept = _users_modules()
    _imported.clear()
    _imported.update(kept)
    if not kept:
        _undos.clear()
        folders.remove_added_paths()


def _users_modules() -> dict[str, ModuleType]:
    files = classes.users_files() | audit_hook.loaded_files
    modules = list(sys.modules.items())
    return {name: m for name, m in modules if getattr(m, "__dict__", {}).get("__file__") in files}
