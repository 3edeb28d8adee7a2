"""Finding the source files of a user's module and of the modules that it imports.

Imports are read, not run, so those inside functions count too. The standard library and installed
packages are not followed, unless the module is itself in one.
"""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dtcore.plugins.folders import RESERVED_MODULES, is_installed, without_added_paths


class Source(NamedTuple):
    module: str
    file: Path
    text: bytes

    @property
    def relative(self) -> PurePosixPath:
        """The file's path from `root`."""
        depth = self.module.count(".") + 1 + (self.file.name == "__init__.py")
        return PurePosixPath(*self.file.parts[-depth:])

    @property
    def root(self) -> Path:
        """The folder that the module is imported from."""
        return self.file.parents[len(self.relative.parts) - 1]


Sources = tuple[Source, ...]


def sources_of(module: str) -> Sources:
    importlib.invalidate_caches()
    sources: dict[str, Source] = {}
    top_package = module.partition(".")[0]
    pending = [module]
    while pending:
        for name, spec in _specs_along(pending.pop()):
            file = Path(spec.origin or "")
            if is_installed(spec) and name.partition(".")[0] != top_package:
                break
            if name not in sources and file.suffix == ".py" and file.is_file():
                sources[name] = Source(name, file, file.read_bytes().replace(b"\r\n", b"\n"))
                pending += _imports(sources[name])
    return tuple(sources[name] for name in sorted(sources))


def drop_stale_bytecode(compiled: Path) -> None:
    """Python compares the times of a `.pyc` and its source in seconds, and misses a quick edit."""
    with suppress(OSError, ValueError):
        source = Path(importlib.util.source_from_cache(str(compiled)))
        if compiled.stat().st_mtime_ns <= source.stat().st_mtime_ns:
            compiled.unlink()


def _specs_along(module: str) -> Iterator[tuple[str, ModuleSpec]]:
    """Find a module's packages and then the module, without importing any of them."""
    name, *inner = module.split(".")
    if not name or name in RESERVED_MODULES:
        return
    spec = None
    with without_added_paths():
        for finder in sys.meta_path:  # Not `sys.modules`, which may hold another folder's module.
            spec = spec or finder.find_spec(name, None)
    while spec:
        yield name, spec
        if not inner or not spec.submodule_search_locations:
            return
        name += f".{inner[0]}"
        spec = PathFinder.find_spec(inner.pop(0), list(spec.submodule_search_locations))


def _imports(source: Source) -> Iterator[str]:
    """Yield every imported name, since any of them may be a module."""
    packages = source.relative.parts[:-1]
    for node in ast.walk(ast.parse(source.text, source.file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            within = packages[: len(packages) + 1 - node.level] if node.level else ()
            origin = ".".join([*within, *filter(None, [node.module])])
            yield from (f"{origin}.{alias.name}" for alias in node.names)
