"""Checking the type and the range of each setting, for those who give them from Python."""

import math
import operator
from numbers import Integral, Real
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import numpy as np

from dtcore.config import SETTING_FIELDS

_BOUNDS = {
    "ge": (operator.ge, "at least"),
    "gt": (operator.gt, "above"),
    "lt": (operator.lt, "below"),
    "le": (operator.le, "at most"),
}


def checked(name: str, value: Any) -> Any:
    """The value as the plain type that a checkpoint can hold, or else a `ValueError`."""
    if (field := SETTING_FIELDS.get(name)) is None:
        return value
    try:
        return _read(value, field.type, field.metadata["bounds"])
    except ValueError as error:
        raise ValueError(f"{name} is {value!r}. Use {error}.") from None


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _read(value: Any, kind: Any, bounds: dict[str, float]) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is tuple:
        if not np.iterable(value):
            raise ValueError("a list")
        return tuple(_read(each, arguments[0], bounds) for each in value)
    if NoneType in arguments:
        return None if value is None else _read(value, arguments[0], bounds)
    if origin is Literal or kind is bool:
        if value not in (choices := arguments or (False, True)):
            raise ValueError(f"one of: {', '.join(map(str, choices))}")
        return choices[choices.index(value)]
    if kind is str:
        if not isinstance(value, str):
            raise ValueError("a name")
        return str(value)
    number = isinstance(value, Real) and math.isfinite(value)
    if not number or (kind is int and not isinstance(value, Integral) and value % 1):
        raise ValueError("a whole number" if kind is int else "a finite number")
    for name, bound in bounds.items():
        if not _BOUNDS[name][0](value, bound):
            raise ValueError(f"a number that is {_BOUNDS[name][1]} {bound:,.15g}")
    return kind(value)
