"""Reading a value by the type that is due, as people type it.

A reader raises `ValueError` with a sentence that goes on from the key's name.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from functools import cache
from types import NoneType
from typing import Any, Literal, NamedTuple, get_args, get_origin

from dtcore.config.declaration import Setting
from dtcore.config.parts import BUILT_IN, USUAL_METHODS, all_our_settings
from dtcore.config.settings import COMMON
from dtsweep.spec.document import as_yaml
from dtsweep.spec.formulas import OMEGACONF, or_a_formula
from dtsweep.text.errors import suggest
from dtsweep.text.words import NAME_RULE, is_plain_name

Reader = Callable[[Any], Any]

_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)\s*([kKM]?)", re.ASCII)
_SCALES = {"": 1, "k": 1000, "K": 1000, "M": 1_000_000}
_YES, _NO = {"true", "yes", "on", "1"}, {"false", "no", "off", "0"}
_NOTHING = {"", "~", "none", "null", "off", "false", "no"}
BRACKETS = "Several values need brackets, as in `grid: {alpha: [0, 0.5, 1]}`."
RANGE_KEYS = {"min", "max", "distribution", "low", "high"}
RANGE = "In search.space, write a range as uniform: [low, high], or as log_uniform or int."


def described(value: Any) -> str:
    match value:
        case None:
            return "empty"
        case list():
            return "a list"
        case dict():
            return "a mapping"
    return f'"{value if len(value) < 60 else value[:57] + "..."}"'


def number(
    kind: type[int] | type[float],
    ge: float | None = None,
    gt: float | None = None,
    le: float = 2**62,
    lt: float | None = None,
) -> Reader:
    noun = "a whole number" if kind is int else "a number"
    limits = [f"at least {ge:g}"] if ge is not None else []
    limits += [f"above {gt:g}"] if gt is not None else []
    limits += [f"at most {le:,.15g}"] if le < 2**62 else []
    limits += [f"below {lt:g}"] if lt is not None else []
    wanted = f"{noun}, {' and '.join(limits)}" if limits else noun

    def read(value: Any) -> int | float:
        match = isinstance(value, str) and _NUMBER.fullmatch(value.strip().replace("_", ""))
        if not match:
            hint = " To try several values, put them under grid." * isinstance(value, list)
            if isinstance(value, str) and re.fullmatch(r"\d+([, .]\d{3})*([,.]\d+)?", value):
                hint = " Write decimals with a point, and thousands as 10_000."
            hint += _several_values(value)
            raise ValueError(f"is {described(value)}. Use {wanted}.{hint}")
        exact = Decimal(match[1]) * _SCALES[match[2]]
        if exact > 2**62 and le == 2**62:
            raise ValueError(f"is {described(value)}, which is too large.")
        low = (ge is not None and exact < ge) or (gt is not None and float(exact) <= gt)
        high = exact > le or (lt is not None and float(exact) >= lt)
        if low or high or not math.isfinite(exact) or (kind is int and exact != int(exact)):
            raise ValueError(f"is {described(value)}. Use {wanted}.")
        return kind(exact) + 0  # The sum makes -0.0 into 0.0.

    return read


def _several_values(value: Any) -> str:
    """A hint for the ways in which people and other tools write what is not one plain value."""
    if isinstance(value, dict) and value.keys() & RANGE_KEYS:
        return f" {RANGE}"
    if isinstance(value, str) and "${" in value:
        return f" {OMEGACONF}"
    if isinstance(value, str) and value.startswith("="):
        return " A formula can give a setting's number, in base, in an arm or with --set."
    listed = isinstance(value, dict) and "values" in value
    return f" {BRACKETS}" if listed or (isinstance(value, str) and "," in value) else ""


def boolean(value: Any) -> bool:
    word = value.strip().lower() if isinstance(value, str) else None
    if word not in _YES | _NO:
        raise ValueError(f"is {described(value)}. Use true or false.{_several_values(value)}")
    return word in _YES


def one_of(choices: Iterable[str]) -> Reader:
    by_letters = {_letters(choice): choice for choice in choices}

    def read(value: Any) -> str:
        word = value if isinstance(value, str) else "none" if value is None else ""
        if choice := by_letters.get(_letters(word)):
            return choice
        if hint := _several_values(value):
            raise ValueError(f"is {described(value)}, which is not one of its choices.{hint}")
        if isinstance(value, dict) and value.keys() & {"hyp", "model", "name"}:
            raise ValueError(
                "is a mapping, as upstream has it. Here problem.hyp.lr is lr, in base."
            )
        prefixed = [c for c in by_letters.values() if len(word) > 2 and word.lower() in c]
        hint = suggest(prefixed[0] if len(prefixed) == 1 else word, by_letters.values())
        raise ValueError(f"is {described(value)}, which is not one of its choices. {hint}")

    return read


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"is {described(value)}. Use some text, in quotes if it has [ or {{ or :")
    return value.strip()


def plain_name(value: Any) -> str:
    if not is_plain_name(name := text(value)):
        raise ValueError(f"is {described(value)}, which is not a plain file name. {NAME_RULE}")
    return name


def optional(read: Reader) -> Reader:
    return lambda value: None if _is_nothing(value) else read(value)


def listed(value: Any) -> list[Any]:
    """A lone value stands for a list of one."""
    return value if isinstance(value, list) else [value]


def several(read: Reader) -> Reader:
    return lambda value: () if _is_nothing(value) else tuple(map(read, listed(value)))


def _is_nothing(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _NOTHING)


def _letters(word: str) -> str:
    return re.sub(r"[\s_-]", "", word).lower()


def built_in_or_own(choices: Iterable[str]) -> Reader:
    read = one_of(choices)
    return lambda value: (
        value.strip()
        if isinstance(value, str) and ":" in value and "," not in value
        else read(value)
    )


def own_code(value: Any) -> str:
    if not isinstance(value, str) or ":" not in value:
        raise ValueError(f"is {described(value)}. Name code of your own, as in module:name.")
    return value.strip()


def parent(value: Any) -> str:
    """A run's id, or a sweep's cell. That is kept as one line of text, which can be a label."""
    if isinstance(value, str) and re.fullmatch(r"[a-z2-7]{16}", value.strip()):
        return value.strip()
    if not (isinstance(value, dict) and {"sweep"} <= set(value) <= {"sweep", "where"}):
        way_out = "Use a run's id, or a cell, as in {sweep: NAME, where: {width: 32}}."
        raise ValueError(f"is {described(value)}. {way_out}")
    if not isinstance(where := value.get("where") or {}, dict):
        raise ValueError(f"has {described(where)} under where. Use settings, as in {{width: 32}}.")
    reference = {"sweep": plain_name(value["sweep"])} | ({"where": where} if where else {})
    return as_yaml(reference, default_flow_style=True, width=math.inf)


class SpecSetting(NamedTuple):
    """A setting, with the way that a spec's text for it is read."""

    kind: Any
    read: Reader
    meaning: str
    bounds: Mapping[str, float]
    choices: tuple[str, ...] = ()
    """Where a class of the user's own may stand in for one of them."""

    @property
    def may_follow(self) -> bool:
        """Whether it takes a formula. A text that starts with `=` stays a text."""
        return bool({self.kind, *get_args(self.kind)} & {int, float, bool})

    def reader_among(self, settings: Collection[str]) -> Reader:
        return or_a_formula(self.read, settings) if self.may_follow else self.read


def as_in_a_spec(setting: Setting, words: Reader = plain_name) -> SpecSetting:
    bounds = setting.about.bounds

    def reader(annotation: Any) -> Reader:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Literal:
            return one_of(arguments)
        if origin is tuple:
            return several(reader(arguments[0]))
        if NoneType in arguments:
            return optional(reader(arguments[0]))
        if annotation is bool:
            return boolean
        return words if annotation is str else number(annotation, **bounds)

    return SpecSetting(setting.kind, reader(setting.kind), setting.about.meaning, bounds)


@cache
def built_in_settings() -> dict[str, SpecSetting]:
    """All but `seed`, since a spec has `seeds`. This loads torch."""
    found = {
        n: as_in_a_spec(each) for n, each in (COMMON | all_our_settings()).items() if n != "seed"
    }
    for role in ("problem", "model", "optimizer"):
        found[role] = found[role]._replace(
            read=built_in_or_own(BUILT_IN[role]), choices=(*BUILT_IN[role],)
        )
    named = [name for name in BUILT_IN["method"] if name not in USUAL_METHODS]
    found["method"] = found["method"]._replace(read=optional(built_in_or_own(named)))
    found["init_from"] = found["init_from"]._replace(
        kind=str | dict[str, Any] | None, read=optional(parent)
    )
    return found
