"""Recording what a user's code reads and writes, through Python's audit hook and `os.environ`.

It cannot see what is opened from C, or a variable that a library looks up.
"""

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from dtcore.plugins.classes import users_files
from dtcore.plugins.folders import is_library_file
from dtsweep.user_code.recording.inputs import Accesses, hash_of

OF_THE_MACHINE = ("/dev/", "/proc/", "/sys/", "/etc/")
MACHINE_VARIABLES = {"HOME", "HOSTNAME", "LOCAL_RANK", "PATH", "PWD", "RANK", "TMPDIR", "USER"}
MACHINE_PREFIXES = ("CUDA_", "HIP_", "MKL_", "OMP_", "PYTHON", "RAY_", "ROCR_", "SLURM_")
"""These differ between a driver and its workers, and from one job to the next."""
_LOOKING_UP = {"os", "posixpath", "collections.abc", "_collections_abc"}
_WITH_OWN_FILES = ("importlib._bootstrap", "torch._dynamo", "torch._inductor", "triton")
"""What these open is their own affair, as is what a library opens while it is imported."""

loaded_files: set[str] = set()
"""The user's Python files that ran without being named in an `import` that we could follow."""
_recordings: list[dict[Path, Accesses]] = []
_being_copied: set[str] = set()
_set_by_the_code: dict[str, str] = {}


@contextmanager
def recording() -> Iterator[dict[Path, Accesses]]:
    """Yield the accesses by the user's module: the one being imported, or else the outermost."""
    _watch()
    found: dict[Path, Accesses] = {}
    _recordings.append(found)
    try:
        yield found
    finally:
        _recordings.pop()


@cache
def _watch() -> None:
    sys.addaudithook(_hear)
    os.environ.__class__ = _WatchedEnvironment


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if not _recordings or event not in ("open", "exec", "os.rename"):
        return
    frame = sys._getframe(1)
    if event == "exec":
        if getattr(arguments[0], "co_name", "") == "<module>":
            _note_code(arguments[0].co_filename, frame)
    elif not isinstance(path := arguments[event == "os.rename"], int):
        writes = event == "os.rename" or arguments[2] & (os.O_WRONLY | os.O_CREAT)
        _note_file(os.path.abspath(os.fsdecode(path)), frame, writes=bool(writes))  # noqa: PTH100


def _note_code(name: str, frame: FrameType) -> None:
    if name.startswith("<") or name in users_files() or not _is_users_call(frame, None):
        return
    if not is_library_file(file := os.path.abspath(name)):  # noqa: PTH100
        loaded_files.add(name)
        _note_read(file, frame)


def _note_file(name: str, frame: FrameType, *, writes: bool) -> None:
    if name.startswith(OF_THE_MACHINE) or not _is_users_doing(frame, name) or is_library_file(name):
        return
    if name.endswith(".pyc"):
        if not writes:
            _drop_if_stale(Path(name))
    elif writes:
        if module := _owner(frame):
            _recordings[-1].setdefault(module, Accesses()).written[name] = module
    elif name not in users_files():
        _note_read(name, frame)


def _note_read(name: str, frame: FrameType) -> None:
    if module := _owner(frame):
        _recordings[-1].setdefault(module, Accesses()).add(Accesses({name: hash_of(name)}))


def _drop_if_stale(compiled: Path) -> None:
    """Python goes by whole seconds, and would miss a quick edit."""
    with suppress(OSError, ValueError):
        source = Path(importlib.util.source_from_cache(str(compiled)))
        if compiled.stat().st_mtime_ns <= source.stat().st_mtime_ns:
            compiled.unlink()


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _is_users(frame: FrameType) -> bool:
    return frame.f_code.co_filename in loaded_files or frame.f_code.co_filename in users_files()


def _is_users_doing(frame: FrameType, name: str) -> bool:
    """Libraries write and run Python files of their own, so those count only if it asked."""
    if name.endswith((".py", ".pyc")):
        is_imported = _module_of(frame).startswith("importlib")
        return is_imported == name.endswith(".pyc") and _is_users_call(frame, None)
    for caller in _callers(frame):
        if _is_users(caller) or _module_of(caller).startswith((*_WITH_OWN_FILES, __package__)):
            return _is_users(caller)
    return False


def _is_users_call(frame: FrameType, through: set[str] | None) -> bool:
    """Whether only these modules, or with None the standard library, stand before the user's."""
    for caller in _callers(frame):
        module = _module_of(caller)
        if _is_users(caller):
            return True
        if through is None and module.partition(".")[0] in sys.stdlib_module_names:
            continue
        if module not in (through or ()):
            return False
    return False


def _owner(frame: FrameType) -> Path | None:
    known = users_files()
    own = [caller.f_code for caller in _callers(frame) if caller.f_code.co_filename in known]
    importing = (code for code in own if code.co_name == "<module>")
    return Path(next(importing, own[-1]).co_filename) if own else None


class _WatchedEnvironment(os._Environ):  # type: ignore[type-arg]
    """Python has no audit event for reading a variable."""

    def __getitem__(self, name: str) -> str:
        if _recordings and _is_users_call(frame := sys._getframe(1), _LOOKING_UP):
            if name in _being_copied:
                _being_copied.remove(name)
            elif not (name in MACHINE_VARIABLES or name.startswith(MACHINE_PREFIXES)):
                is_own = name in _set_by_the_code and _set_by_the_code[name] == hash_of(f"${name}")
                if not is_own:
                    _note_read(f"${name}", frame)
        return str(super().__getitem__(name))

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name, value)
        if _recordings and _is_users_call(sys._getframe(1), _LOOKING_UP):
            _set_by_the_code[name] = hash_of(f"${name}")
            for accesses in _recordings[-1].values():
                accesses.read.pop(f"${name}", None)

    def __iter__(self) -> Iterator[str]:
        """A copy of the whole environment does not make a run depend on all of it."""
        names = list(super().__iter__())
        if _recordings and _is_users_call(sys._getframe(1), _LOOKING_UP):
            _being_copied.update(names)
        return iter(names)
