"""Importing the user's own classes and functions, which a spec names as `module:name`."""

import importlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from dtcore.plugins.sources import Source, Sources, sources_of
from dtcore.plugins.syntax import fingerprint

OUR_LIBRARIES = ("torch", "dtcore")
"""A run records their versions. Their text is in no id."""
USERS_ERRORS = (Exception, SystemExit)
"""What a user's code may raise. A call of `sys.exit` in it must not end our process."""
_imported: dict[str, Source] = {}
"""Each of the user's modules, as it was when it was last looked at."""
importing: Callable[[], AbstractContextManager[None]] = nullcontext
"""It is entered around each import of a user's module. A caller may replace it, to watch that."""


class PluginError(ValueError):
    """A class that cannot be used. The message says why."""


class Plugin(NamedTuple):
    kind: Any
    """A class, or a function."""
    sources: Sources


def is_ours(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] == "dtcore"


def is_plugin(name: str) -> bool:
    return ":" in name


@cache
def plugin(name: str) -> Plugin:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", name) or ".py:" in name:
        raise PluginError("Write it as module:Class, without a folder or .py.")
    module, _, attribute = name.partition(":")
    if module == "__main__":
        raise PluginError("Workers cannot import a script or a notebook. Put it in a module.")
    try:
        sources = () if module.partition(".")[0] in OUR_LIBRARIES else _import(module)
        with importing() if sources and module not in sys.modules else nullcontext():
            kind = getattr(importlib.import_module(module), attribute, None)
        if isinstance(kind, type):
            inspect.signature(kind, eval_str=True)  # Its settings' types must be names that exist.
    except PluginError:
        raise
    except USERS_ERRORS as error:
        raise PluginError(f"Importing it raised {describe_error(error)}") from error
    if not callable(kind):
        raise PluginError(f"{sys.modules[module].__file__} has no class or function {attribute}.")
    return Plugin(kind, sources)


def plugins(*names: str) -> list[Plugin]:
    """The classes behind those of the names that are a user's."""
    return [plugin(name) for name in names if is_plugin(name)]


def all_sources(names: Iterable[str]) -> Sources:
    return tuple(sorted({source for each in plugins(*names) for source in each.sources}))


def code_of(names: Iterable[str]) -> str:
    """The fingerprint of the code behind those of the names that are a user's."""
    return _code_of(tuple(filter(is_plugin, names)))


@lru_cache(maxsize=256)
def _code_of(names: tuple[str, ...]) -> str:
    return fingerprint(names, all_sources(names))


def reload_plugins(*, anew: bool = False) -> None:
    """Let the next use of a class see any edit to its files. With `anew`, import it regardless."""
    plugin.cache_clear()
    _code_of.cache_clear()
    if anew:
        _forget(*_imported)


def users_files() -> set[str]:
    """Those of the modules that are imported."""
    return {str(source.file) for source in _imported.values()}


def describe_error(error: BaseException) -> str:
    """The error in one line, with the last place in the user's code that it went through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in users_files()]
    place = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}{place}"


def _import(module: str) -> Sources:
    """Make sure that the next import runs the very files that are returned."""
    sources = sources_of(module)
    if module not in (source.module for source in sources):
        raise PluginError(
            f"There is no module {module} of yours. Put its file beside the spec, or install it."
        )
    if any(_imported.get(source.module, source) != source for source in sources):
        _forget(*_imported)  # Any of them may hold on to the one that changed.
    for source in (each for each in sources if each.module not in _imported):
        _forget(source.module)  # A script may have imported it before an edit, or from elsewhere.
        _imported[source.module] = source
        compiled = Path(importlib.util.cache_from_source(str(source.file)))
        with suppress(OSError):  # Python goes by whole seconds, and would miss a quick edit.
            if compiled.stat().st_mtime_ns <= source.file.stat().st_mtime_ns:
                compiled.unlink()
    for package in {source.module.rpartition(".")[0] for source in sources} - {*_imported, ""}:
        sys.modules.pop(package, None)  # One without an `__init__.py` remembers its old folder.
    return sources


def _forget(*modules: str) -> None:
    for module in modules:
        sys.modules.pop(module, None)
        _imported.pop(module, None)
