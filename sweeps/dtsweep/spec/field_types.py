"""The types of a spec's keys other than settings, each with the function that reads its text."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, PlainValidator
from typing_extensions import TypedDict

from dtcore.config.evaluation import MAX_ITERATIONS
from dtcore.problems.difficulty import Span
from dtsweep.spec import values
from dtsweep.store.run_records import Weights
from dtsweep.text.labels import checked_label

MAX_TRIALS = 100_000
MAX_WORKERS = 256
Auto = Literal["auto"]


@dataclass(frozen=True)
class NextPuzzles:
    """The `next` puzzles after a run's training range."""

    next: int


@dataclass(frozen=True)
class PerSize:
    """Iterations in proportion to the size of the examples."""

    per_size: float


@dataclass(frozen=True)
class Several:
    """A list of values in one test or probe, which then stands for one measurement per value."""

    values: tuple[Any, ...]


@dataclass(frozen=True)
class GrowingSeeds:
    """A number of seeds that doubles from `start` up to `most` while a comparison is undecided."""

    start: int | tuple[int, ...]
    """A count, or a list of the first seeds. Later seeds count up from the largest."""
    most: int

    @property
    def first_count(self) -> int:
        return self.start if isinstance(self.start, int) else len(self.start)

    @property
    def seeds(self) -> Sequence[int]:
        if isinstance(self.start, int):
            return range(self.most)
        first_new = max(self.start) + 1
        new_count = min(self.most, MAX_TRIALS + 1) - len(self.start)
        return (*self.start, *range(first_new, first_new + new_count))

    @property
    def looks(self) -> int:
        """How many times a cell may be judged: once at the start, and after each doubling."""
        return 1 + ((self.most - 1) // self.first_count).bit_length()


def read_with(read: values.Reader, shown_as: Any) -> PlainValidator:
    """Validate a key with `read`. The JSON Schema gives its type as `shown_as`."""
    return PlainValidator(read, json_schema_input_type=shown_as)


def choice_of(literal: Any) -> PlainValidator:
    return read_with(values.one_of(get_args(literal)), literal)


def list_of(kind: Any) -> Any:
    """Return the type of a list that is not empty, and for which a single value may stand."""
    return Annotated[list[kind], BeforeValidator(values.as_list), AfterValidator(not_empty)]


def not_empty(items: Any) -> Any:
    if not items:
        raise ValueError("is empty. Give it at least one value, or remove it.")
    return items


_count = values.number(int, ge=1)
_index = values.number(int, ge=0)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == "auto"


def _difficulty(value: Any) -> int | tuple[int, int] | NextPuzzles | Span | Several:
    if isinstance(value, dict):
        if list(value) == ["next"]:
            return NextPuzzles(_count(value["next"]))
        if set(value) != {"from", "to"}:
            raise ValueError("is a mapping. Use one such as {next: 100_000} or {from: 47, to: 64}.")
        span = Span(_count(value["from"]), _count(value["to"]))
        if span.least > span.most:
            raise ValueError("has a `from` above its `to`. Swap them.")
        return span if span.least < span.most else span.most
    if not isinstance(value, list):
        return int(_count(value))
    if not any(isinstance(item, list | dict) for item in not_empty(value)):
        if len(value) == 2 and _index(value[0]) < _index(value[1]):
            return _index(value[0]), _index(value[1])  # A window for chess, and else two sizes.
    elif any(isinstance(item, list) and not isinstance(_difficulty(item), tuple) for item in value):
        raise ValueError("has a list in it that is not a window. Write each as [start, stop].")
    several = tuple(map(_difficulty, value))
    if len(set(several)) < len(several):
        raise ValueError("has a value twice. Name each once.")
    return Several(several)


def _count_or_auto(value: Any) -> int | Auto:
    if _is_auto(value):
        return "auto"
    try:
        return int(values.number(int, ge=1, le=MAX_ITERATIONS)(value))
    except ValueError as error:
        raise ValueError(f"{error} Or use auto.") from None


def _iterations(value: Any) -> int | Auto | PerSize | Several:
    if isinstance(value, list):
        return Several(tuple(map(_count_or_auto, not_empty(value))))
    if not isinstance(value, dict):
        return _count_or_auto(value)
    if list(value) != ["per_size"]:
        raise ValueError("is a mapping. The only key allowed is per_size, as in {per_size: 1.5}.")
    return PerSize(values.number(float, gt=0)(value["per_size"]))


def _seeds(value: Any) -> int | tuple[int, ...]:
    if not isinstance(value, list):
        return int(_count(value))
    seeds = tuple(map(_index, not_empty(value)))
    if len(set(seeds)) < len(seeds):
        raise ValueError("has a seed twice. Name each once.")
    return seeds


def _sweep_seeds(value: Any) -> int | tuple[int, ...] | GrowingSeeds:
    if not isinstance(value, dict):
        return _seeds(value)
    if set(value) != {"start", "most"}:
        raise ValueError("is a mapping. Give it both start and most, as in {start: 4, most: 16}.")
    growing = GrowingSeeds(_seeds(value["start"]), _count(value["most"]))
    if not 2 <= growing.first_count <= growing.most:
        raise ValueError("needs a start of at least 2, and a most that is no smaller.")
    return growing


def _checkpoint(value: Any) -> Any:
    if isinstance(value, str) and value.strip()[:1].isdigit():
        return _count(value)
    try:
        return values.one_of(("best", "last"))(value)
    except ValueError:
        shown = values.described(value)
        raise ValueError(f"is {shown}. Use best, last, or a number of epochs.") from None


def _checkpoints(value: Any) -> Any:
    first, *others = dict.fromkeys(map(_checkpoint, not_empty(values.as_list(value))))
    return Several((first, *others)) if others else first


def _cpus(value: Any) -> float:
    cpus: float = values.number(float, ge=0.01)(value)
    if cpus > 1 and not cpus.is_integer():
        raise ValueError(f"is {cpus:g}. Above 1, use a whole number.")
    return cpus


def _gpus(value: Any) -> float | Auto:
    if _is_auto(value):
        return "auto"
    with suppress(ValueError):
        gpus: float = values.optional(values.number(float, ge=0, le=MAX_WORKERS))(value) or 0.0
        if gpus < 1 or gpus.is_integer():
            return gpus
    way_out = "Use auto, a share of one GPU from 0 to 1, or a whole number of one node's GPUs."
    raise ValueError(f"is {values.described(value)}. {way_out}")


def _flag_or_auto(value: Any) -> bool | Auto:
    try:
        return "auto" if _is_auto(value) else bool(values.boolean(value))
    except ValueError:
        raise ValueError(f"is {values.described(value)}. Use true, false or auto.") from None


def _colour(value: Any) -> str:
    from matplotlib.colors import is_color_like, to_hex  # Slow to import, and rarely needed.

    if not isinstance(value, str) or not is_color_like(value):
        way_out = "Use a name such as gray, or '#0072b2' in quotes."
        raise ValueError(f"is {values.described(value)}, which is not a colour. {way_out}")
    return to_hex(value)


_OneDifficulty = int | tuple[int, int] | NextPuzzles
_Span = TypedDict("_Span", {"from": int, "to": int})

Count = Annotated[int, read_with(_count, int)]
Index = Annotated[int, read_with(_index, int)]
Number = Annotated[float, read_with(values.number(float), float)]
Share = Annotated[float, read_with(values.number(float, ge=0, le=1), float)]
Text = Annotated[str, read_with(values.text, str)]
Name = Annotated[str, read_with(values.plain_name, str)]
Flag = Annotated[bool, read_with(values.boolean, bool)]
Label = Annotated[str, read_with(lambda value: checked_label(values.text(value)), str)]
Colour = Annotated[str, read_with(_colour, str)]
Cpus = Annotated[float, read_with(_cpus, float)]
Gpus = Annotated[float | Auto, read_with(_gpus, float | Auto)]
Workers = Annotated[
    int | None, read_with(values.optional(values.number(int, ge=1, le=MAX_WORKERS)), int | None)
]
OptionalCount = Annotated[int | None, read_with(values.optional(_count), int | None)]
FlagOrAuto = Annotated[bool | Auto, read_with(_flag_or_auto, bool | Auto)]
Epochs = Annotated[tuple[int, ...], read_with(values.several(_count), list[int])]
Checkpoints = Annotated[Weights | Several, read_with(_checkpoints, list[Weights])]
Seeds = Annotated[int | tuple[int, ...], read_with(_seeds, list[int])]
SweepSeeds = Annotated[
    int | tuple[int, ...] | GrowingSeeds, read_with(_sweep_seeds, list[int] | GrowingSeeds)
]
Data = Annotated[
    _OneDifficulty | Span | Several, read_with(_difficulty, list[_OneDifficulty | _Span] | _Span)
]
Iterations = Annotated[
    int | Auto | PerSize | Several, read_with(_iterations, list[int | Auto] | PerSize)
]
