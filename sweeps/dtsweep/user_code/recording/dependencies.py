"""What a user's code depends on besides its text: the packages that it imports, and its inputs.

Inputs are found by watching the code run. That misses files which are opened from C, so a file also
counts if the code or a setting names it and it has the suffix of a data file.
"""

import ast
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import TypeGuard

from dtcore.plugins import folders
from dtcore.plugins.classes import USER_ERRORS, all_sources
from dtcore.plugins.sources import Sources
from dtcore.plugins.syntax import libraries_in, reachable_code
from dtsweep.text.errors import UserError
from dtsweep.user_code.recording import audit_hook
from dtsweep.user_code.recording.imports import accesses_on_import, reset_user_modules
from dtsweep.user_code.recording.inputs import MISSING, Accesses, hash_of, is_variable, short_name
from dtsweep.user_code.recording.outputs import inputs_among, note_outputs, version_of

Dependencies = tuple[tuple[str, str], ...]
"""Each package's name with its version, and each input's name with its hash."""

RECORDED_IN_EVERY_RUN = {"dtcore", "dtsweep", "numpy", "torch"}
DATA_SUFFIXES = (
    *(".h5", ".hdf5", ".nc", ".safetensors", ".npy", ".npz", ".parquet", ".arrow", ".mat"),
    *(".onnx", ".sqlite", ".db", ".pt", ".pth", ".pkl"),
)

_paths: dict[tuple[str, str], Path] = {}
"""Where this process found each input file, by its name and hash."""


class Recorder:
    """Collects what some classes and functions read, both on import and within `recording`."""

    def __init__(self, names: Iterable[str], values: Iterable[object] = ()) -> None:
        """`values` are the values of their settings, any of which may name a file."""
        self._names = tuple(names)
        self._sources = all_sources(self._names)
        self._modules = [source.file for source in self._sources]
        self._accesses = accesses_on_import(self._modules)
        file_names = filter(_is_file_name, (*_constants_in(self._names, self._sources), *values))
        places = {Path.cwd(), *(module.parent for module in self._modules)} if self._modules else ()
        self._named_files = {str(folder / name) for name in file_names for folder in places}

    @contextmanager
    def recording(self) -> Iterator[None]:
        if not self._sources:
            yield
            return
        versions = {name: version_of(name) for name in self._named_files}
        with audit_hook.recording() as by_module, folders.recording_added_paths():
            try:
                yield
            finally:
                changed = (name for name, then in versions.items() if version_of(name) != then)
                recorded = Accesses(written=dict.fromkeys(changed, self._modules[0]))
                for accesses in by_module.values():
                    recorded.add(accesses)
                self._accesses.add(recorded)
                note_outputs(recorded.written, self._accesses.read)

    def inputs(self) -> dict[str, str]:
        """Return each input with its hash, including missing files that the code tried to open."""
        return inputs_among(self._accesses, self._modules)

    def inputs_beyond(self, known: Dependencies) -> dict[str, str]:
        return {name: h for name, h in self.inputs().items() if (short_name(name), h) not in known}

    def dependencies(self) -> Dependencies:
        named = Accesses({n: hash_of(n) for n in self._named_files}, self._accesses.written)
        inputs = inputs_among(named, self._modules) | self.inputs()
        files = {
            (short_name(name), content): Path(name)
            for name, content in inputs.items()
            if not is_variable(name) and content != MISSING
        }
        _paths.update(files)
        variables = ((name, content) for name, content in inputs.items() if is_variable(name))
        return tuple(sorted({*_package_versions(self._names, self._sources), *files, *variables}))


def dependencies(
    names: Iterable[str], run: Callable[[], object], values: Iterable[object] = ()
) -> Dependencies:
    """Return what these classes and functions depend on when `run` uses them from a fresh start."""
    if not all_sources(names := tuple(names)):
        return ()
    reset_user_modules()
    recorder = Recorder(names, values)
    with recorder.recording(), suppress(*USER_ERRORS):  # `plan` reports failures elsewhere.
        run()
    return recorder.dependencies()


def changed_since(then: Dependencies, now: Dependencies) -> list[str]:
    """Return the names that are in both, but with a different version or hash."""
    return sorted({name for name, _ in set(now) - set(then) if name in dict(then)})


def files_of(depends_on: Dependencies) -> Iterator[Path]:
    return (_paths[dependency] for dependency in depends_on if dependency in _paths)


def refuse_changed(depends_on: Dependencies) -> None:
    for name, planned in depends_on:
        if (file := _paths.get((name, planned))) and hash_of(str(file)) != planned:
            raise UserError(f"{file} has changed since the sweep began. Run the sweep again.")


def _package_versions(names: tuple[str, ...], sources: Sources) -> Iterator[tuple[str, str]]:
    user_packages = {source.module.partition(".")[0] for source in sources}
    imported = set(libraries_in(reachable_code(names, sources).values())) - user_packages
    for library in imported - RECORDED_IN_EVERY_RUN - sys.stdlib_module_names:
        yield from ((name, metadata.version(name)) for name in _packages().get(library, ()))


@lru_cache(maxsize=64)
def _constants_in(names: tuple[str, ...], sources: Sources) -> list[object]:
    nodes = (node for tree in reachable_code(names, sources).values() for node in ast.walk(tree))
    return [node.value for node in nodes if isinstance(node, ast.Constant)]


def _is_file_name(text: object) -> TypeGuard[str]:
    return isinstance(text, str) and text.isprintable() and text.lower().endswith(DATA_SUFFIXES)


_packages = cache(metadata.packages_distributions)
