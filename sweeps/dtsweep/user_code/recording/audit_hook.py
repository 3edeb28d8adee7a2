"""Recording what a user's code reads and writes, through Python's audit hook and `os.environ`.

It cannot see what is opened from C, or a variable that a library looks up.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from dtcore.plugins.classes import user_files
from dtcore.plugins.folders import is_library_file
from dtcore.plugins.sources import drop_stale_bytecode
from dtsweep.user_code.recording.inputs import Accesses, hash_of

SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/", "/etc/")
MACHINE_VARIABLES = {"HOME", "HOSTNAME", "LOCAL_RANK", "PATH", "PWD", "RANK", "TMPDIR", "USER"}
MACHINE_PREFIXES = ("CUDA_", "HIP_", "MKL_", "OMP_", "PYTHON", "RAY_", "ROCR_", "SLURM_")
"""These variables are ignored, as they differ between a driver and its workers, and among jobs."""
_ENVIRON_MODULES = {"os", "posixpath", "collections.abc", "_collections_abc"}
"""A user's look-up of a variable may pass through these modules."""
_IGNORED_CALLERS = ("importlib._bootstrap", "torch._dynamo", "torch._inductor", "triton")
"""Files that a compiler opens, or that a library opens as it is imported, are not inputs."""

loaded_files: set[str] = set()
"""The user's Python files that ran without being named in an `import` that we could follow."""
_recordings: list[dict[Path, Accesses]] = []
_variables_being_copied: set[str] = set()
_variables_set_by_user: dict[str, str] = {}


@contextmanager
def recording() -> Iterator[dict[Path, Accesses]]:
    """Record within this block. Yield the accesses, by the user's module that made them."""
    _install_hooks()
    by_module: dict[Path, Accesses] = {}
    _recordings.append(by_module)
    try:
        yield by_module
    finally:
        _recordings.pop()


@cache
def _install_hooks() -> None:
    sys.addaudithook(_on_event)
    os.environ.__class__ = _WatchedEnvironment


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _recordings or event not in ("open", "exec", "os.rename"):
        return
    frame = sys._getframe(1)
    if event == "exec":
        if getattr(arguments[0], "co_name", "") == "<module>":
            _note_code(arguments[0].co_filename, frame)
        return
    path = arguments[1] if event == "os.rename" else arguments[0]
    if not isinstance(path, int):
        writes = event == "os.rename" or arguments[2] & (os.O_WRONLY | os.O_CREAT)
        _note_file(os.path.abspath(os.fsdecode(path)), frame, writes=bool(writes))  # noqa: PTH100


def _note_code(name: str, frame: FrameType) -> None:
    if name.startswith("<") or name in user_files() or not _called_by_user(frame):
        return
    if not is_library_file(file := os.path.abspath(name)):  # noqa: PTH100
        loaded_files.add(name)
        _note_read(file, frame)


def _note_file(name: str, frame: FrameType, *, writes: bool) -> None:
    if name.startswith(SYSTEM_FOLDERS) or not _opened_by_user(frame, name) or is_library_file(name):
        return
    if name.endswith(".pyc"):
        if not writes:
            drop_stale_bytecode(Path(name))
    elif writes:
        if module := _responsible_module(frame):
            _recordings[-1].setdefault(module, Accesses()).written[name] = module
    elif name not in user_files():
        _note_read(name, frame)


def _note_read(name: str, frame: FrameType) -> None:
    if module := _responsible_module(frame):
        _recordings[-1].setdefault(module, Accesses()).add(Accesses({name: hash_of(name)}))


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _is_user_code(frame: FrameType) -> bool:
    return frame.f_code.co_filename in loaded_files or frame.f_code.co_filename in user_files()


def _opened_by_user(frame: FrameType, name: str) -> bool:
    """Whether the user's code opened the file. Python files that a library opens do not count."""
    if name.endswith((".py", ".pyc")):
        is_imported = _module_of(frame).startswith("importlib")
        return is_imported == name.endswith(".pyc") and _called_by_user(frame)
    for caller in _callers(frame):
        if _is_user_code(caller) or _module_of(caller).startswith((*_IGNORED_CALLERS, __package__)):
            return _is_user_code(caller)
    return False


def _called_by_user(frame: FrameType, through: set[str] | None = None) -> bool:
    """Whether the user's code made the call through these modules alone, by default Python's."""
    for caller in _callers(frame):
        if _is_user_code(caller):
            return True
        module = _module_of(caller)
        in_stdlib = module.partition(".")[0] in sys.stdlib_module_names
        if not (module in through if through else in_stdlib):
            return False
    return False


def _responsible_module(frame: FrameType) -> Path | None:
    """Return the user's module that is being imported, or else the outermost one on the stack."""
    files = user_files()
    stack = [caller.f_code for caller in _callers(frame) if caller.f_code.co_filename in files]
    importing = (code for code in stack if code.co_name == "<module>")
    return Path(next(importing, stack[-1]).co_filename) if stack else None


class _WatchedEnvironment(os._Environ):  # type: ignore[type-arg]
    """Python has no audit event for reading a variable."""

    def __getitem__(self, name: str) -> str:
        if _recordings and _called_by_user(frame := sys._getframe(1), _ENVIRON_MODULES):
            of_machine = name in MACHINE_VARIABLES or name.startswith(MACHINE_PREFIXES)
            if name in _variables_being_copied:
                _variables_being_copied.remove(name)
            elif not of_machine and _variables_set_by_user.get(name) != hash_of(f"${name}"):
                _note_read(f"${name}", frame)
        return str(super().__getitem__(name))

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name, value)
        if _recordings and _called_by_user(sys._getframe(1), _ENVIRON_MODULES):
            _variables_set_by_user[name] = hash_of(f"${name}")
            for accesses in _recordings[-1].values():
                accesses.read.pop(f"${name}", None)

    def __iter__(self) -> Iterator[str]:
        """A copy of the whole environment does not make a run depend on all of it."""
        names = list(super().__iter__())
        if _recordings and _called_by_user(sys._getframe(1), _ENVIRON_MODULES):
            _variables_being_copied.update(names)
        return iter(names)
