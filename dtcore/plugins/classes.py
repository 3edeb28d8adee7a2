"""The user's own classes and functions, which a spec names as `module:name`.

A class's own settings are the arguments of its `__init__` that have a default.
"""

import importlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from dtcore.config import SETTING_FIELDS, Own
from dtcore.plugins.sources import Source, Sources, sources_of

Base = TypeVar("Base")
OUR_LIBRARIES = ("torch", "dtcore")
"""A run records their versions. Their text is in no id."""
_imported: dict[str, Source] = {}
"""Each of the user's modules, as it was when it was last looked at."""


class PluginError(ValueError):
    """A class that cannot be used. The message says why."""


@dataclass(frozen=True)
class Plugin:
    kind: Any
    """A class, or a function."""
    parameters: Mapping[str, inspect.Parameter]
    """Its own settings."""
    sources: Sources

    def arguments(self, own: Own) -> dict[str, Any]:
        """The run's settings that this class takes, with its defaults for those that are absent."""
        given = dict(own)
        return {name: given.get(name, each.default) for name, each in self.parameters.items()}

    def subclass_of(self, base: type[Base]) -> type[Base]:
        name = self.kind.__name__
        if not (isinstance(self.kind, type) and issubclass(self.kind, base)):
            raise PluginError(f"{name} must be a subclass of {base.__name__}.")
        if missing := sorted(getattr(self.kind, "__abstractmethods__", ())):
            raise PluginError(f"{name} lacks the methods: {', '.join(missing)}. Add them.")
        return self.kind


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
        kind = getattr(importlib.import_module(module), attribute, None)
        signature = inspect.signature(kind, eval_str=True) if callable(kind) else None
    except PluginError:
        raise
    except Exception as error:
        raise PluginError(f"Importing it raised {explained(error)}") from error
    if kind is None or signature is None:
        raise PluginError(f"{sys.modules[module].__file__} has no class or function {attribute}.")
    own = {n: each for n, each in signature.parameters.items() if _is_a_setting(each, kind)}
    return Plugin(kind, own if sources else {}, sources)


def _is_a_setting(parameter: inspect.Parameter, kind: Any) -> bool:
    """An optimizer is given some of ours, and often has arguments that a spec cannot hold."""
    if parameter.default is parameter.empty or not isinstance(kind, type):
        return False
    if not any(base.__module__ == "torch.optim.optimizer" for base in kind.__mro__):
        return True
    plain = isinstance(parameter.default, bool | int | float | str)
    return plain and "__init__" in vars(kind) and parameter.name not in SETTING_FIELDS


def plugins(*names: str) -> list[Plugin]:
    """The classes behind those of the names that are a user's."""
    return [plugin(name) for name in names if is_plugin(name)]


def all_sources(names: Iterable[str]) -> Sources:
    return tuple(sorted({source for each in plugins(*names) for source in each.sources}))


def look_again() -> None:
    """Forget the loaded classes, so that the next use sees any edit to their files."""
    plugin.cache_clear()


def explained(error: BaseException) -> str:
    """The error in one line, with the last place in the user's code that it went through."""
    users_files = {str(source.file) for source in _imported.values()}
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in users_files]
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
