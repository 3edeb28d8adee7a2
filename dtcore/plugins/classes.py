"""Importing a user's classes and functions, which a spec names as `module:name`."""

import importlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from dtcore.plugins.sources import Source, Sources, drop_stale_bytecode, sources_of
from dtcore.plugins.syntax import fingerprint

OUR_LIBRARIES = ("torch", "dtcore")
"""A run records the versions of these, so their source is not fingerprinted."""
USER_ERRORS = (Exception, SystemExit)
"""What a user's code may raise. A call of `sys.exit` in it must not end our process."""
_imported: dict[str, Source] = {}
"""The source of each of the user's modules, as it was when it was last read."""
importing: Callable[[], AbstractContextManager[None]] = nullcontext
"""The context around each import of a user's module. dtsweep replaces it, to record the import."""


class PluginError(ValueError):
    """A user's class cannot be used. The message says why."""


class Plugin(NamedTuple):
    kind: Any
    """The class or the function."""
    sources: Sources


def is_built_in(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] == "dtcore"


def is_users(instance: object) -> bool:
    """Check that an object's class is neither ours nor torch's."""
    return type(instance).__module__.partition(".")[0] not in OUR_LIBRARIES


def is_plugin(name: str) -> bool:
    return ":" in name


@cache
def plugin(name: str) -> Plugin:
    """Import `module:name`, or raise a `PluginError`."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", name) or ".py:" in name:
        raise PluginError("Write it as module:Class, without a folder or .py.")
    module, _, attribute = name.partition(":")
    if module == "__main__":
        raise PluginError("Workers cannot import a script or a notebook. Put it in a module.")
    try:
        sources = () if module.partition(".")[0] in OUR_LIBRARIES else _prepare_import(module)
        with importing() if sources and module not in sys.modules else nullcontext():
            kind = getattr(importlib.import_module(module), attribute, None)
        if isinstance(kind, type):
            inspect.signature(kind, eval_str=True)  # This fails on an undefined annotation.
    except PluginError:
        raise
    except USER_ERRORS as error:
        raise PluginError(f"Importing it raised {describe_error(error)}") from error
    if not callable(kind):
        raise PluginError(f"{sys.modules[module].__file__} has no class or function {attribute}.")
    return Plugin(kind, sources)


def plugins(*names: str) -> list[Plugin]:
    """Import the names that are `module:name`, and skip the built-in ones."""
    return [plugin(name) for name in names if is_plugin(name)]


def all_sources(names: Iterable[str]) -> Sources:
    return tuple(sorted({source for _, sources in plugins(*names) for source in sources}))


def code_of(names: Iterable[str]) -> str:
    """Return the fingerprint of the user's code behind these names, or "" if there is none."""
    return _code_of(tuple(filter(is_plugin, names)))


@lru_cache(maxsize=256)
def _code_of(names: tuple[str, ...]) -> str:
    return fingerprint(names, all_sources(names))


def reload_plugins(*, anew: bool = False) -> None:
    """Make the next use of a class import it again if it was edited, or always with `anew`."""
    plugin.cache_clear()
    _code_of.cache_clear()
    if anew:
        _forget(*_imported)


def user_files() -> set[str]:
    """Return the paths of the user's modules that have been imported."""
    return {str(source.file) for source in _imported.values()}


def describe_error(error: BaseException) -> str:
    """Describe an error in one line, with the innermost line of the user's code that it passed."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in user_files()]
    place = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}{place}"


def _prepare_import(module: str) -> Sources:
    """Return the module's sources, and make sure that the next import runs exactly those."""
    sources = sources_of(module)
    if module not in (source.module for source in sources):
        raise PluginError(
            f"There is no module {module} of yours. Put its file beside the spec, or install it."
        )
    if any(_imported.get(source.module, source) != source for source in sources):
        _forget(*_imported)  # Any of them may still refer to the one that changed.
    for source in sources:
        if source.module not in _imported:
            _forget(source.module)  # A script may have imported an older or a different file.
            _imported[source.module] = source
            drop_stale_bytecode(Path(importlib.util.cache_from_source(str(source.file))))
    for package in {source.module.rpartition(".")[0] for source in sources} - {*_imported, ""}:
        sys.modules.pop(package, None)  # A namespace package remembers its old folder.
    return sources


def _forget(*modules: str) -> None:
    for module in modules:
        sys.modules.pop(module, None)
        _imported.pop(module, None)
