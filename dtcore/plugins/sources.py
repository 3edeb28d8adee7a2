"""The source files behind a module of the user's: its own, and those that it imports.

Imports are read, not run, so those inside functions count too. The standard library and installed
packages are not followed, unless the module is itself in one.
"""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dtcore.plugins.folders import NEVER_A_USERS, is_installed, without_added_paths


class Source(NamedTuple):
    module: str
    file: Path
    text: bytes

    @property
    def relative(self) -> PurePosixPath:
        """Its path from the folder that it is imported from."""
        depth = self.module.count(".") + 1 + (self.file.name == "__init__.py")
        return PurePosixPath(*self.file.parts[-depth:])

    @property
    def root(self) -> Path:
        """The folder that it is imported from."""
        return self.file.parents[len(self.relative.parts) - 1]


Sources = tuple[Source, ...]


def sources_of(module: str) -> Sources:
    importlib.invalidate_caches()
    found: dict[str, Source] = {}
    waiting, home = [module], module.partition(".")[0]
    while waiting:
        for name, spec in _lineage(waiting.pop()):
            file = Path(spec.origin or "")
            if is_installed(spec) and name.partition(".")[0] != home:
                break
            if name not in found and file.suffix == ".py" and file.is_file():
                found[name] = Source(name, file, file.read_bytes().replace(b"\r\n", b"\n"))
                waiting += _imports(found[name])
    return tuple(found[name] for name in sorted(found))


def _lineage(module: str) -> Iterator[tuple[str, ModuleSpec]]:
    """Find a module's packages and then the module, without importing any of them."""
    name, *parts = module.split(".")
    if not name or name in NEVER_A_USERS:
        return
    spec = None
    with without_added_paths():
        for finder in sys.meta_path:  # Not `sys.modules`, which may hold another folder's module.
            spec = spec or finder.find_spec(name, None)
    while spec:
        yield name, spec
        if not parts or not spec.submodule_search_locations:
            return
        name += f".{parts[0]}"
        spec = PathFinder.find_spec(parts.pop(0), list(spec.submodule_search_locations))


def _imports(source: Source) -> Iterator[str]:
    """Every name that may be a module's."""
    packages = source.relative.parts[:-1]
    for node in ast.walk(ast.parse(source.text, source.file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            within = packages[: len(packages) + 1 - node.level] if node.level else ()
            origin = ".".join([*within, *filter(None, [node.module])])
            yield from (f"{origin}.{alias.name}" for alias in node.names)
