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
"""What a setting can affect. No shape or check depends on one that affects only "training".
"test length" is what `iterations: auto` gives. "other settings" means which settings are unused.
"""

UNCHANGED = object()

_BOUNDS = {
    "ge": (operator.ge, "at least"),
    "gt": (operator.gt, "above"),
    "lt": (operator.lt, "below"),
    "le": (operator.le, "at most"),
}


class SettingError(ValueError):
    """A setting has a bad value. The message is the setting's name followed by `cause`."""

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
    """Whether the setting was added later. Its default then acts as before, and is in no id."""
    affects: tuple[Effect, ...] = ()
    """A part's setting need not list the part's effect: every setting of a net affects "net"."""
    in_id: bool = True
    searchable: bool = True
    defines_task: bool = False
    """Whether the choices of a search apply only to runs that share this setting's value."""
    dry_run_value: Any = UNCHANGED
    """The value that `plan` uses for this setting in its dry run of a user's classes."""

    @property
    def bounds(self) -> dict[str, float]:
        return {name: bound for name in _BOUNDS if (bound := getattr(self, name)) is not None}


class Setting(NamedTuple):
    name: str
    kind: Any
    default: Any
    about: About

    def checked(self, value: Any) -> Any:
        """Check the value, and return it as a plain type that a checkpoint can hold."""
        try:
            return _convert(value, self.kind, self.about.bounds)
        except ValueError as error:
            raise SettingError(self.name, f"is {value!r}. Use {error}.") from None


def declare(meaning: str, default: Any = MISSING, **about: Any) -> Any:
    """Declare a field of a dataclass as a setting. `about` has the other fields of `About`."""
    return field(default=default, metadata={"about": About(meaning, **about)})


def declared_fields(record: type) -> dict[str, Setting]:
    """Return the fields of a dataclass that were made with `declare`."""
    return {
        entry.name: Setting(entry.name, entry.type, entry.default, entry.metadata["about"])
        for entry in fields(record)
        if entry.metadata
    }


def settings_in(function: Callable[..., Any]) -> dict[str, Setting]:
    """Return the arguments that have a default. An untyped one gets the type of its default."""
    settings = {}
    for name, argument in inspect.signature(function, eval_str=True).parameters.items():
        if argument.default is argument.empty:
            continue
        kind, about = argument.annotation, About()
        if kind is argument.empty:
            kind = type(argument.default)
        elif get_origin(kind) is Annotated:
            kind, *notes = get_args(kind)
            about = next((note for note in notes if isinstance(note, About)), about)
        settings[name] = Setting(name, kind, argument.default, about)
    return settings


def inheritable(init: Init) -> Init:
    """Fill in the run's values when a subclass calls just `super().__init__(settings)`."""
    defaults = {name: setting.default for name, setting in settings_in(init).items()}

    @functools.wraps(init)
    def init_with_values(self: Any, settings: Any, **given: Any) -> None:
        values = {name: getattr(settings, name, default) for name, default in defaults.items()}
        init(self, settings, **values | given)

    vars(init_with_values)["is_inheritable"] = True
    return cast(Init, init_with_values)


def _convert(value: Any, kind: Any, bounds: dict[str, float]) -> Any:
    """Return the value as a `kind`, or raise a `ValueError` that says what was expected."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is tuple:
        if not np.iterable(value):
            raise ValueError("a list")
        return tuple(_convert(entry, arguments[0], bounds) for entry in value)
    if NoneType in arguments:
        return None if value is None else _convert(value, arguments[0], bounds)
    if origin is Literal or kind is bool:
        if value not in (choices := arguments or (False, True)):
            raise ValueError(f"one of: {', '.join(map(str, choices))}")
        return choices[choices.index(value)]
    if kind is str:
        if not isinstance(value, str):
            raise ValueError("a name")
        return str(value)
    is_number = isinstance(value, Real) and math.isfinite(value)
    if not is_number or (kind is int and not isinstance(value, Integral) and value % 1):
        raise ValueError("a whole number" if kind is int else "a finite number")
    for name, bound in bounds.items():
        holds, words = _BOUNDS[name]
        if not holds(value, bound):
            raise ValueError(f"a number that is {words} {bound:,.15g}")
    return kind(value)
