"""How a part declares its settings: as the arguments of its `__init__` that have a default.

    def __init__(self, settings, blocks: Annotated[int, About("Residual blocks.", ge=1)] = 2):

The schema, the settings page, the checks and the ids are all made from these declarations.
"""

import functools
import inspect
import math
import operator
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from numbers import Integral, Real
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, cast, get_args, get_origin

import numpy as np

Init = TypeVar("Init", bound=Callable[..., None])

Effect = Literal["data", "net", "loss", "schedule", "training", "test length", "other settings"]
"""What a setting can affect. "training" is how the weights move, which no shape or check depends
on. "test length" is that of `iterations: auto`. "other settings" is which of those are unused.
"""

UNCHANGED = object()

_BOUNDS = {
    "ge": (operator.ge, "at least"),
    "gt": (operator.gt, "above"),
    "lt": (operator.lt, "below"),
    "le": (operator.le, "at most"),
}


class SettingError(ValueError):
    """A setting that is refused. `cause` is a sentence that goes on from its name."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name, self.cause = name, cause

    def __str__(self) -> str:
        return f"{self.name} {self.cause}"


@dataclass(frozen=True)
class About:
    """A setting's meaning, its range, and what depends on it."""

    meaning: str = ""
    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    lt: float | None = None
    added: bool = False
    """It came after its part did. Its default gives the old behaviour, and is left out of ids."""
    affects: tuple[Effect, ...] = ()
    """A part's setting also affects what the part stands for, as a net's setting does the net."""
    in_id: bool = True
    searchable: bool = True
    defines_task: bool = False
    """What a search chose carries over only to runs that have the same value."""
    dry_run_value: Any = UNCHANGED
    """The value that replaces it when `plan` tries a user's classes, if any does."""

    @property
    def bounds(self) -> dict[str, float]:
        return {name: bound for name in _BOUNDS if (bound := getattr(self, name)) is not None}


class Setting(NamedTuple):
    name: str
    kind: Any
    default: Any
    about: About

    def checked(self, value: Any) -> Any:
        """The value as the plain type that a checkpoint can hold."""
        try:
            return _read(value, self.kind, self.about.bounds)
        except ValueError as error:
            raise SettingError(self.name, f"is {value!r}. Use {error}.") from None


def declare(meaning: str, default: Any = MISSING, **about: Any) -> Any:
    """A field of a dataclass that is a setting. `about` has the other fields of `About`."""
    return field(default=default, metadata={"about": About(meaning, **about)})


def declared_fields(record: type) -> dict[str, Setting]:
    """The fields of a dataclass that were made with `declare`."""
    return {
        entry.name: Setting(entry.name, entry.type, entry.default, entry.metadata["about"])
        for entry in fields(record)
        if entry.metadata
    }


def settings_in(function: Callable[..., Any]) -> dict[str, Setting]:
    """Its arguments that have a default. One without a type has its default's."""
    found = {}
    for name, each in inspect.signature(function, eval_str=True).parameters.items():
        if each.default is not each.empty:
            kind = type(each.default) if each.annotation is each.empty else each.annotation
            kind, *notes = get_args(kind) if get_origin(kind) is Annotated else (kind,)
            about = next((note for note in notes if isinstance(note, About)), About())
            found[name] = Setting(name, kind, each.default, about)
    return found


def inheritable(init: Init) -> Init:
    """Give an `__init__` the run's values where it is called as `super().__init__(settings)`."""
    declared = settings_in(init)

    @functools.wraps(init)
    def filled(self: Any, settings: Any, **given: Any) -> None:
        values = {name: getattr(settings, name, each.default) for name, each in declared.items()}
        init(self, settings, **values | given)

    vars(filled)["is_inheritable"] = True
    return cast(Init, filled)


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
