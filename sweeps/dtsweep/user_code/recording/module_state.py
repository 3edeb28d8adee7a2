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
    """Calls that restore their globals, classes, containers and generators, and clear caches."""
    waiting: list[Any] = list(modules)
    names = {module.__name__ for module in waiting}
    others = (m for name, m in list(sys.modules.items()) if name not in names)
    libraries = [list(getattr(module, "__dict__", {}).values()) for module in others]
    met = {id(value) for values in libraries for value in values}  # Their state is not the user's.
    met -= set(map(id, waiting))
    undos: list[Undo] = []
    while waiting:
        value = waiting.pop()
        if id(value) not in met and not isinstance(value, str | bytes | int | float):
            met.add(id(value))
            undos += _undos(value, names)
            waiting += _contents(value, names)
    return undos


def _is_users(value: Any, names: set[str]) -> bool:
    """Whether it is one of these modules, was defined in one, or is an object of such a class."""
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
    if _is_users(value, names):
        yield partial(_reset_attributes, value, dict(vars(value)))
        if not isinstance(value, type | ModuleType) and hasattr(value, "cache_clear"):
            yield value.cache_clear


def _contents(value: Any, names: set[str]) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple | deque):
        yield from value.values() if isinstance(value, dict) else value
    if isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif _is_users(value, names):
        yield from (own for name, own in vars(value).items() if name != "__spec__")
        if isinstance(value, FunctionType):
            yield from (value.__defaults__, value.__kwdefaults__)
            for cell in value.__closure__ or ():
                with suppress(ValueError):  # It is empty.
                    yield cell.cell_contents


def _refill(container: Any, content: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict | set) else container.extend)(content)


def _reset_attributes(owner: Any, attributes: dict[str, Any]) -> None:
    """They are set directly, because an object may be frozen."""
    present, is_class = vars(owner), isinstance(owner, type)
    assign = partial(setattr, owner) if is_class else present.__setitem__
    delete = partial(delattr, owner) if is_class else present.__delitem__
    for name in present.keys() - attributes.keys():
        delete(name)
    for name, value in attributes.items():
        if name not in present or present[name] is not value:
            assign(name, value)
