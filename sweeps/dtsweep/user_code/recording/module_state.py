"""Putting a user's modules back as they were just after they were imported.

A process tries or trains many runs, and a module may cache a random draw or a file from one to the
next. Importing it again would not do: a module that patches a class would patch it twice.
"""

import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

Undo = Callable[[], object]


def saved_state(modules: Iterable[ModuleType]) -> list[Undo]:
    """Return calls that restore the globals, classes, containers, generators and caches."""
    pending: list[Any] = list(modules)
    names = {module.__name__ for module in pending}
    libraries = [module for name, module in list(sys.modules.items()) if name not in names]
    # Whatever a library holds is not the user's state, so it counts as visited from the start.
    library_values = [list(getattr(library, "__dict__", {}).values()) for library in libraries]
    visited = {id(value) for values in library_values for value in values} - set(map(id, pending))
    undos: list[Undo] = []
    while pending:
        value = pending.pop()
        if id(value) not in visited and not isinstance(value, str | bytes | int | float):
            visited.add(id(value))
            undos += _undos(value, names)
            pending += _contents(value, names)
    return undos


def _belongs_to(value: Any, names: set[str]) -> bool:
    """Whether the value is one of these modules, or it or its class was defined in one."""
    if isinstance(value, ModuleType):
        return value.__name__ in names
    return getattr(value, "__module__", None) in names and hasattr(value, "__dict__")


def _undos(value: Any, names: set[str]) -> Iterator[Undo]:
    torch = sys.modules.get("torch")
    if isinstance(value, dict | set | list | deque):
        yield partial(_refill, value, dict(value) if isinstance(value, dict) else list(value))
    elif type(value) is random.Random:
        yield partial(value.setstate, value.getstate())
    elif isinstance(value, np.random.Generator):
        yield partial(setattr, value.bit_generator, "state", value.bit_generator.state)
    elif isinstance(value, np.random.RandomState) or (torch and type(value) is torch.Generator):
        yield partial(value.set_state, value.get_state())
    if _belongs_to(value, names):
        yield partial(_reset_attributes, value, dict(vars(value)))
        if not isinstance(value, type | ModuleType) and hasattr(value, "cache_clear"):
            yield value.cache_clear


def _contents(value: Any, names: set[str]) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple | deque):
        yield from value.values() if isinstance(value, dict) else value
    if isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif _belongs_to(value, names):
        yield from (member for name, member in vars(value).items() if name != "__spec__")
        if isinstance(value, FunctionType):
            yield from (value.__defaults__, value.__kwdefaults__)
            for cell in value.__closure__ or ():
                with suppress(ValueError):  # The cell is empty.
                    yield cell.cell_contents


def _refill(container: Any, content: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict | set) else container.extend)(content)


def _reset_attributes(owner: Any, attributes: dict[str, Any]) -> None:
    """Restore an object's attributes through its `__dict__`, because it may be frozen."""
    present, is_class = vars(owner), isinstance(owner, type)
    assign = partial(setattr, owner) if is_class else present.__setitem__
    delete = partial(delattr, owner) if is_class else present.__delitem__
    for name in present.keys() - attributes.keys():
        delete(name)
    for name, value in attributes.items():
        if name not in present or present[name] is not value:
            assign(name, value)
