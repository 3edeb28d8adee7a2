"""What a user's code depends on besides its text: the packages that it imports, and its inputs.

Inputs are found by watching the code run. That misses a file which is opened from C, so one that
the code or a setting names counts too, if it has the suffix of stored data.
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
from dtcore.plugins.classes import USERS_ERRORS, all_sources
from dtcore.plugins.sources import Sources
from dtcore.plugins.syntax import libraries_in, reached
from dtsweep.text.errors import UserError
from dtsweep.user_code.recording import audit_hook
from dtsweep.user_code.recording.imports import accesses_on_import, start_afresh
from dtsweep.user_code.recording.inputs import MISSING, Accesses, hash_of, is_variable, short_name
from dtsweep.user_code.recording.outputs import inputs_among, note_outputs, version_of

Dependencies = tuple[tuple[str, str], ...]
"""Each package's name with its version, and each input's name with its hash."""

RECORDED_IN_EVERY_RUN = {"dtcore", "dtsweep", "numpy", "torch"}
DATA_SUFFIXES = (
    *(".h5", ".hdf5", ".nc", ".safetensors", ".npy", ".npz", ".parquet", ".arrow", ".mat"),
    *(".onnx", ".sqlite", ".db", ".pt", ".pth", ".pkl"),
)

_places: dict[tuple[str, str], Path] = {}
"""Where this process found each file."""


class Recorder:
    """The inputs of some classes and functions: as they were imported, and within `recording`."""

    def __init__(self, names: Iterable[str], values: Iterable[object] = ()) -> None:
        """`values` are those of their settings."""
        self._names = tuple(names)
        self._sources = all_sources(self._names)
        self._modules = [source.file for source in self._sources]
        self._accesses = accesses_on_import(self._modules)
        texts = filter(_is_file_name, (*_texts_in(self._names, self._sources), *values))
        places = {Path.cwd(), *(module.parent for module in self._modules)} if self._modules else ()
        self._named = {str(folder / text) for text in texts for folder in places}

    @contextmanager
    def recording(self) -> Iterator[None]:
        if not self._sources:
            yield
            return
        versions = {name: version_of(name) for name in self._named}
        with audit_hook.recording() as by_module, folders.noting_added_paths():
            try:
                yield
            finally:
                changed = (name for name, then in versions.items() if version_of(name) != then)
                found = Accesses(written=dict.fromkeys(changed, self._modules[0]))
                for accesses in by_module.values():
                    found.add(accesses)
                self._accesses.add(found)
                note_outputs(found.written, self._accesses.read)

    def inputs(self) -> dict[str, str]:
        """Each with its hash. A file that the code looked for in vain is among them."""
        return inputs_among(self._accesses, self._modules)

    def inputs_beyond(self, known: Dependencies) -> dict[str, str]:
        return {name: h for name, h in self.inputs().items() if (short_name(name), h) not in known}

    def dependencies(self) -> Dependencies:
        named = Accesses({name: hash_of(name) for name in self._named}, self._accesses.written)
        inputs = inputs_among(named, self._modules) | self.inputs()
        files = {
            (short_name(name), content): Path(name)
            for name, content in inputs.items()
            if not is_variable(name) and content != MISSING
        }
        _places.update(files)
        variables = (each for each in inputs.items() if is_variable(each[0]))
        return tuple(sorted({*_versions(self._names, self._sources), *files, *variables}))


def dependencies(
    names: Iterable[str], use: Callable[[], object], values: Iterable[object] = ()
) -> Dependencies:
    """Those of these classes and functions, as `use` runs them from a fresh start."""
    if not all_sources(names := tuple(names)):
        return ()
    start_afresh()
    recorder = Recorder(names, values)
    with recorder.recording(), suppress(*USERS_ERRORS):  # `plan` reports what fails, in its words.
        use()
    return recorder.dependencies()


def changed_since(then: Dependencies, now: Dependencies) -> list[str]:
    """The names that both have, with another version or content."""
    return sorted({name for name, _ in set(now) - set(then) if name in dict(then)})


def files_of(depends_on: Dependencies) -> Iterator[Path]:
    return (_places[each] for each in depends_on if each in _places)


def refuse_changed(depends_on: Dependencies) -> None:
    for (_, planned), file in ((each, _places[each]) for each in depends_on if each in _places):
        if hash_of(str(file)) != planned:
            raise UserError(f"{file} has changed since the sweep began. Run the sweep again.")


def _versions(names: tuple[str, ...], sources: Sources) -> Iterator[tuple[str, str]]:
    own = {source.module.partition(".")[0] for source in sources}
    imported = set(libraries_in(reached(names, sources).values())) - own
    for library in imported - RECORDED_IN_EVERY_RUN - sys.stdlib_module_names:
        yield from ((each, metadata.version(each)) for each in _packages().get(library, ()))


@lru_cache(maxsize=64)
def _texts_in(names: tuple[str, ...], sources: Sources) -> list[object]:
    nodes = (node for tree in reached(names, sources).values() for node in ast.walk(tree))
    return [node.value for node in nodes if isinstance(node, ast.Constant)]


def _is_file_name(text: object) -> TypeGuard[str]:
    return isinstance(text, str) and text.isprintable() and text.lower().endswith(DATA_SUFFIXES)


_packages = cache(metadata.packages_distributions)
