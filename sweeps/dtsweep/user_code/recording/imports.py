"""Importing a user's modules the same way in every process, and resetting them before each run."""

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
    """From now on, record a user's imports. Modules whose inputs changed are imported again."""
    if classes.importing is not _importing or any(map(_has_changed, _on_import.values())):
        classes.importing = _importing
        classes.reload_plugins(anew=True)
        _on_import.clear()


def _has_changed(accesses: Accesses) -> bool:
    inputs = accesses.read.keys() - accesses.written.keys()
    if any(hash_of(name) != accesses.read[name] for name in inputs):
        return True
    return any(was_edited(name, writer) for name, writer in accesses.written.items())


def accesses_on_import(files: Iterable[Path]) -> Accesses:
    accesses = Accesses()
    for file in files:
        accesses.add(_on_import.get(file, Accesses()))
    return accesses


def reset_user_modules() -> None:
    """Undo what the user's code has cached or imported since its modules were imported."""
    for undo in _undos:
        undo()
    for name in _user_modules().keys() - _imported.keys():
        del sys.modules[name]
    problems.forget_instances()


@contextmanager
def _importing() -> Iterator[None]:
    """Record an import, and seed it, so that a module's random draws are the same everywhere."""
    from dtcore.devices.seeding import seeded_with  # Imported late, since it loads torch.

    live = _user_modules()
    if any(live.get(name) is not module for name, module in _imported.items()):
        _forget_stale_modules()
    reset_user_modules()
    try:
        with audit_hook.recording() as accesses, folders.recording_added_paths(), seeded_with(0):
            yield
    finally:
        modules = _user_modules()
        new = (module for name, module in modules.items() if name not in _imported)
        _on_import.update({Path(module.__file__ or ""): Accesses() for module in new} | accesses)
        for of_module in accesses.values():
            note_outputs(of_module.written, of_module.read)
        _imported.clear()
        _imported.update(modules)
        _undos[:] = saved_state(modules.values())


def _forget_stale_modules() -> None:
    """After an edit, make the user's modules load their helpers and add their paths again."""
    for name, module in _user_modules().items():
        if module.__file__ in audit_hook.loaded_files or _imported.get(name) is not module:
            del sys.modules[name]
    _imported.clear()
    _imported.update(_user_modules())
    if not _imported:
        _undos.clear()
        folders.remove_added_paths()


def _user_modules() -> dict[str, ModuleType]:
    files = classes.user_files() | audit_hook.loaded_files
    modules = list(sys.modules.items()) if files else []
    return {name: m for name, m in modules if getattr(m, "__dict__", {}).get("__file__") in files}
