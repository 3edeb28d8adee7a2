"""Readers, which turn a spec's text into a value of the expected type, such as 600k into 600000.

A reader raises `ValueError` with a sentence that continues from the key's name.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from functools import cache
from types import NoneType
from typing import Any, Literal, NamedTuple, get_args, get_origin

from dtcore.config.declaration import Setting
from dtcore.config.parts import BUILT_IN, DEFAULT_METHODS, all_part_settings
from dtcore.config.settings import COMMON
from dtsweep.spec.document import as_yaml
from dtsweep.spec.formulas import OMEGACONF, or_a_formula
from dtsweep.text.errors import suggest
from dtsweep.text.words import NAME_RULE, is_plain_name

Reader = Callable[[Any], Any]

_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)\s*([kKM]?)", re.ASCII)
_SCALES = {"": 1, "k": 1000, "K": 1000, "M": 1_000_000}
_YES = {"true", "yes", "on", "1"}
_NO = {"false", "no", "off", "0"}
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
    expected = f"{noun}, {' and '.join(limits)}" if limits else noun

    def read(value: Any) -> int | float:
        match = isinstance(value, str) and _NUMBER.fullmatch(value.strip().replace("_", ""))
        if not match:
            hint = " To try several values, put them under grid." if isinstance(value, list) else ""
            if isinstance(value, str) and re.fullmatch(r"\d+([, .]\d{3})*([,.]\d+)?", value):
                hint = " Write decimals with a point, and thousands as 10_000."
            hint += _syntax_hint(value)
            raise ValueError(f"is {described(value)}. Use {expected}.{hint}")
        exact = Decimal(match[1]) * _SCALES[match[2]]
        if exact > 2**62 and le == 2**62:
            raise ValueError(f"is {described(value)}, which is too large.")
        low = (ge is not None and exact < ge) or (gt is not None and float(exact) <= gt)
        high = exact > le or (lt is not None and float(exact) >= lt)
        if low or high or not math.isfinite(exact) or (kind is int and exact != int(exact)):
            raise ValueError(f"is {described(value)}. Use {expected}.")
        return kind(exact) + 0  # The sum makes -0.0 into 0.0.

    return read


def _syntax_hint(value: Any) -> str:
    """Return a hint if the value looks like a range, a list or a formula in another syntax."""
    if isinstance(value, dict) and value.keys() & RANGE_KEYS:
        return f" {RANGE}"
    if isinstance(value, str) and "${" in value:
        return f" {OMEGACONF}"
    if isinstance(value, str) and value.startswith("="):
        return " A formula can give a setting's number, in base, in an arm or with --set."
    has_values = isinstance(value, dict) and "values" in value
    return f" {BRACKETS}" if has_values or (isinstance(value, str) and "," in value) else ""


def boolean(value: Any) -> bool:
    word = value.strip().lower() if isinstance(value, str) else None
    if word not in _YES | _NO:
        raise ValueError(f"is {described(value)}. Use true or false.{_syntax_hint(value)}")
    return word in _YES


def one_of(choices: Iterable[str]) -> Reader:
    by_letters = {_letters(choice): choice for choice in choices}

    def read(value: Any) -> str:
        word = value if isinstance(value, str) else "none" if value is None else ""
        if choice := by_letters.get(_letters(word)):
            return choice
        if hint := _syntax_hint(value):
            raise ValueError(f"is {described(value)}, which is not one of its choices.{hint}")
        if isinstance(value, dict) and value.keys() & {"hyp", "model", "name"}:
            raise ValueError("is a mapping, as in Hydra. Write problem.hyp.lr as lr, in base.")
        containing = [c for c in by_letters.values() if len(word) > 2 and word.lower() in c]
        hint = suggest(containing[0] if len(containing) == 1 else word, by_letters.values())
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


def as_list(value: Any) -> list[Any]:
    """Let a single value stand for a list of one."""
    return value if isinstance(value, list) else [value]


def optional_list(value: Any) -> list[Any]:
    return [] if value is None else as_list(value)


def several(read: Reader) -> Reader:
    return lambda value: () if _is_nothing(value) else tuple(map(read, as_list(value)))


def _is_nothing(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _NOTHING)


def _letters(word: str) -> str:
    return re.sub(r"[\s_-]", "", word).lower()


def _part_name(built_in: Iterable[str]) -> Reader:
    """Return a reader for the name of a built-in part, or for a user's `module:Class`."""

    def read(value: Any) -> Any:
        is_users = isinstance(value, str) and ":" in value and "," not in value
        return value.strip() if is_users else one_of(built_in)(value)

    return read


def user_code(value: Any) -> str:
    if not isinstance(value, str) or ":" not in value:
        raise ValueError(f"is {described(value)}. Name code of your own, as in module:name.")
    return value.strip()


def _init_from(value: Any) -> str:
    """Read a run's id or a sweep's cell. A cell becomes one line of YAML, usable as a label."""
    if isinstance(value, str) and re.fullmatch(r"[a-z2-7]{16}", value.strip()):
        return value.strip()
    if not (isinstance(value, dict) and set(value) - {"where"} in ({"sweep"}, {"spec"})):
        way_out = "Use a run's id, or a cell, as in {sweep: NAME, where: {width: 32}}."
        raise ValueError(f"is {described(value)}. {way_out}")
    if not isinstance(where := value.get("where") or {}, dict):
        raise ValueError(f"has {described(where)} under where. Use settings, as in {{width: 32}}.")
    source = (
        {"spec": text(value["spec"])} if "spec" in value else {"sweep": plain_name(value["sweep"])}
    )
    reference = source | ({"where": where} if where else {})
    return as_yaml(reference, default_flow_style=True, width=math.inf)


class SpecSetting(NamedTuple):
    """A setting, with the way that a spec's text for it is read."""

    kind: Any
    read: Reader
    meaning: str
    bounds: Mapping[str, float]
    choices: tuple[str, ...] = ()
    """The built-in names, for a setting that also takes a user's class."""

    @property
    def takes_formula(self) -> bool:
        """Only numbers and flags take a formula. A string that starts with `=` stays a string."""
        return bool({self.kind, *get_args(self.kind)} & {int, float, bool})

    def formula_reader(self, settings: Collection[str]) -> Reader:
        return or_a_formula(self.read, settings) if self.takes_formula else self.read


def spec_setting(setting: Setting, read_string: Reader = plain_name) -> SpecSetting:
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
        return read_string if annotation is str else number(annotation, **bounds)

    return SpecSetting(setting.kind, reader(setting.kind), setting.about.meaning, bounds)


@cache
def built_in_settings() -> dict[str, SpecSetting]:
    """Return every built-in setting but `seed`, since a spec has `seeds`. This loads torch."""
    declared = COMMON | all_part_settings()
    settings = {name: spec_setting(declared[name]) for name in declared if name != "seed"}
    for role in ("problem", "model", "optimizer"):
        names = tuple(BUILT_IN[role])
        settings[role] = settings[role]._replace(read=_part_name(names), choices=names)
    methods = [name for name in BUILT_IN["method"] if name not in DEFAULT_METHODS]
    settings["method"] = settings["method"]._replace(read=optional(_part_name(methods)))
    settings["init_from"] = settings["init_from"]._replace(
        kind=str | dict[str, Any] | None, read=optional(_init_from)
    )
    return settings
