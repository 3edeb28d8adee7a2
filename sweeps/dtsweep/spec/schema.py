"""The shape of a spec. The sections that hold settings are made from the settings themselves."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from types import GenericAlias
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WrapValidator,
    create_model,
    with_config,
)
from typing_extensions import TypedDict

from dtcore.config.declaration import Setting
from dtcore.config.evaluation import (
    MAX_ITERATIONS,
    OPTION_KEYS,
    PROBE_KEYS,
    EvaluationOptions,
    ProbeKind,
    TestPrecision,
)
from dtcore.config.settings import COMMON
from dtcore.problems.difficulty import Span
from dtsweep.spec import values
from dtsweep.spec.formulas import formula
from dtsweep.spec.ranges import DISTRIBUTIONS, range_check
from dtsweep.spec.values import Reader, SpecSetting
from dtsweep.store.scores import TIE_MARGIN, Cost, Metric
from dtsweep.text.labels import checked_label

MAX_TRIALS, MAX_EXAMPLES = 100_000, 100_000_000
Auto = Literal["auto"]
Weights = Literal["best", "last"] | int


@dataclass(frozen=True)
class Next:
    """The `next` puzzles after a run's training range."""

    next: int


@dataclass(frozen=True)
class PerSize:
    """Iterations in proportion to the size of the examples."""

    per_size: float


@dataclass(frozen=True)
class Several:
    """A value for each of the measurements that one entry stands for."""

    values: tuple[Any, ...]


@dataclass(frozen=True)
class Growing:
    """Seeds that are doubled from `start` up to `most`, where a comparison is still open."""

    start: int | tuple[int, ...]
    """A count, or the first seeds themselves. The others are then numbered on from those."""
    most: int

    @property
    def first_count(self) -> int:
        return self.start if isinstance(self.start, int) else len(self.start)

    @property
    def seeds(self) -> Sequence[int]:
        if isinstance(self.start, int):
            return range(self.most)
        after = max(self.start) + 1
        return (
            *self.start,
            *range(after, after + min(self.most, MAX_TRIALS + 1) - len(self.start)),
        )

    @property
    def looks(self) -> int:
        return 1 + ((self.most - 1) // self.first_count).bit_length()


def _read_as(kind: Any, read: Reader) -> Any:
    return Annotated[kind, PlainValidator(read, json_schema_input_type=kind)]


def _choice(literal: Any) -> PlainValidator:
    return PlainValidator(values.one_of(get_args(literal)), json_schema_input_type=literal)


def _whole(read: Reader) -> PlainValidator:
    return PlainValidator(read, json_schema_input_type=int)


def _not_empty(items: Any) -> Any:
    if not items:
        raise ValueError("is empty. Give it at least one value, or remove it.")
    return items


def _list_of(kind: Any) -> Any:
    return Annotated[list[kind], BeforeValidator(values.listed), AfterValidator(_not_empty)]


_count, _index = values.number(int, ge=1), values.number(int, ge=0)
_iteration_count = values.number(int, ge=1, le=MAX_ITERATIONS)


def _difficulty(value: Any) -> int | tuple[int, int] | Next | Span | Several:
    if isinstance(value, dict):
        if list(value) == ["next"]:
            return Next(_count(value["next"]))
        if set(value) != {"from", "to"}:
            raise ValueError("is a mapping. Use one such as {next: 100_000} or {from: 47, to: 64}.")
        span = Span(_count(value["from"]), _count(value["to"]))
        if span.least > span.most:
            raise ValueError("has a `from` above its `to`. Swap them.")
        return span if span.least < span.most else span.most
    if not isinstance(value, list):
        return int(_count(value))
    if not any(isinstance(each, list | dict) for each in _not_empty(value)):
        if len(value) == 2 and _index(value[0]) < _index(value[1]):
            return _index(value[0]), _index(value[1])  # A window or two sizes, by the problem.
    elif any(isinstance(each, list) and not isinstance(_difficulty(each), tuple) for each in value):
        raise ValueError("has a list in it that is not a window. Write each as [start, stop].")
    several = tuple(map(_difficulty, value))
    if len(set(several)) < len(several):
        raise ValueError("has a value twice. Name each once.")
    return Several(several)


def _count_or_auto(value: Any) -> int | Auto:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    try:
        return int(_iteration_count(value))
    except ValueError as error:
        raise ValueError(f"{error} Or use auto.") from None


def _iterations(value: Any) -> int | Auto | PerSize | Several:
    if isinstance(value, list):
        return Several(tuple(map(_count_or_auto, _not_empty(value))))
    if not isinstance(value, dict):
        return _count_or_auto(value)
    if list(value) != ["per_size"]:
        raise ValueError("is a mapping. The only one that it takes is such as {per_size: 1.5}.")
    return PerSize(values.number(float, gt=0)(value["per_size"]))


def _growing_or_seeds(value: Any) -> int | tuple[int, ...] | Growing:
    if not isinstance(value, dict):
        return _seeds(value)
    if set(value) != {"start", "most"}:
        raise ValueError("is a mapping. Give it both start and most, as in {start: 4, most: 16}.")
    growing = Growing(_seeds(value["start"]), _count(value["most"]))
    if not 2 <= growing.first_count <= growing.most:
        raise ValueError("needs a start of at least 2, and a most that is no smaller.")
    return growing


def _seeds(value: Any) -> int | tuple[int, ...]:
    if not isinstance(value, list):
        return int(_count(value))
    seeds = tuple(map(_index, _not_empty(value)))
    if len(set(seeds)) < len(seeds):
        raise ValueError("has a seed twice. Name each once.")
    return seeds


def _checkpoints(value: Any) -> Weights | Several:
    def one(each: Any) -> Any:
        if isinstance(each, str) and each.strip()[:1].isdigit():
            return _count(each)
        try:
            return values.one_of(("best", "last"))(each)
        except ValueError:
            shown = values.described(each)
            raise ValueError(f"is {shown}. Use best, last, or a number of epochs.") from None

    first, *others = dict.fromkeys(map(one, _not_empty(values.listed(value))))
    return Several((first, *others)) if others else cast(Weights, first)


def _cpus(value: Any) -> float:
    cpus: float = values.number(float, ge=0.01)(value)
    if cpus > 1 and not cpus.is_integer():
        raise ValueError(f"is {cpus:g}. Above 1, use a whole number.")
    return cpus


def _gpus(value: Any) -> float | str:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    try:
        return values.optional(values.number(float, ge=0, le=1))(value) or 0.0
    except ValueError:
        shown = values.described(value)
        raise ValueError(f"is {shown}. Use auto, or a share of one GPU from 0 to 1.") from None


Count = Annotated[int, _whole(_count)]
Index = Annotated[int, _whole(_index)]
Share = Annotated[
    float, PlainValidator(values.number(float, ge=0, le=1), json_schema_input_type=float)
]
Text = Annotated[str, PlainValidator(values.text, json_schema_input_type=str)]
Name = Annotated[str, PlainValidator(values.plain_name, json_schema_input_type=str)]
Flag = Annotated[bool, PlainValidator(values.boolean, json_schema_input_type=bool)]
Seeds = Annotated[int | tuple[int, ...], PlainValidator(_seeds, json_schema_input_type=list[int])]
_Data = int | tuple[int, int] | Next
_Span = TypedDict("_Span", {"from": int, "to": int})
Data = Annotated[
    _Data | Span | Several,
    PlainValidator(_difficulty, json_schema_input_type=list[_Data | _Span] | _Span),
]
Iterations = Annotated[
    int | Auto | PerSize | Several,
    PlainValidator(_iterations, json_schema_input_type=list[int | Auto] | PerSize),
]
SweepSeeds = Annotated[
    int | tuple[int, ...] | Growing,
    PlainValidator(_growing_or_seeds, json_schema_input_type=list[int] | Growing),
]
Checkpoints = Annotated[
    Weights | Several, PlainValidator(_checkpoints, json_schema_input_type=list[Weights])
]
Epochs = Annotated[
    tuple[int, ...], PlainValidator(values.several(_count), json_schema_input_type=list[int])
]
Sampler = Literal["tpe", "random"]
Pruner = Literal["asha", "none"]

_NULL_IS_EMPTY = BeforeValidator(lambda value: {} if value is None else value)


def _mapping(name: str, keys: dict[str, Any]) -> Any:
    """A dict with some of these keys."""
    make: Callable[..., type] = TypedDict  # type: ignore[assignment]
    typed = with_config(ConfigDict(extra="forbid"))(make(name, keys, total=False))
    return Annotated[typed, _NULL_IS_EMPTY]


def _in_written_order(value: Any, validate: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    valid = validate(value)
    return {name: valid[name] for name in value or ()}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class MeasurementSpec(Section):
    name: Text | None = None
    data: Data | None = None
    iterations: Iterations | None = None
    examples: Annotated[int, _whole(values.number(int, ge=1, le=MAX_EXAMPLES))] | None = None
    checkpoint: Checkpoints = "best"
    data_source: Name | None = None
    loops: Share | None = None
    allow_overlap: Flag = False
    precision: Annotated[TestPrecision, _choice(TestPrecision)] = "float32"

    @property
    def weights(self) -> Weights:
        """`checkpoint`, once an entry that lists several has become one for each."""
        assert not isinstance(self.checkpoint, Several)
        return self.checkpoint

    def stated(self, keys: Iterable[str]) -> dict[str, Any]:
        """The values of those keys that the entry gives."""
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}


def _with_keys(declared: Mapping[str, Setting]) -> Any:
    """`MeasurementSpec`, with an optional key for each of these options that it lacks."""
    keys: dict[str, Any] = {}
    for key, setting in declared.items():
        if key not in MeasurementSpec.model_fields:
            kind = _read_as(setting.kind, values.as_in_a_spec(setting).read)
            keys[key] = (kind | None, Field(None, description=setting.about.meaning))
    return create_model("Options", __base__=MeasurementSpec, **keys)


if TYPE_CHECKING:  # mypy cannot see keys that are made from declarations.
    _WithTestOptions = MeasurementSpec
    _WithProbeOptions = MeasurementSpec
else:
    _WithTestOptions, _WithProbeOptions = _with_keys(OPTION_KEYS), _with_keys(PROBE_KEYS)


class EvaluationSpec(_WithTestOptions):
    metrics: Annotated[
        tuple[str, ...],
        PlainValidator(values.several(values.own_code), json_schema_input_type=list[str]),
    ] = ()

    @property
    def options(self) -> EvaluationOptions:
        return EvaluationOptions.from_keys(self.stated(OPTION_KEYS))


class ObjectiveSpec(EvaluationSpec):
    metric: Annotated[Metric, _choice(Metric)] = "final"


class ProbeSpec(_WithProbeOptions):
    kind: Annotated[ProbeKind, _choice(ProbeKind)]


def _entries(value: Any) -> list[Any]:
    """`evaluate: 512` and `evaluate: [48, 512]` give the data alone."""
    return [{"data": entry} if isinstance(entry, str) else entry for entry in values.listed(value)]


def _probe_entries(value: Any) -> list[Any]:
    """`probes: [alignment]` gives the kind alone."""
    return [{"kind": entry} if isinstance(entry, str) else entry for entry in _matches(value)]


def _matches(value: Any) -> list[Any]:
    return [] if value is None else values.listed(value)


Evaluations = Annotated[
    list[EvaluationSpec],
    BeforeValidator(_entries, json_schema_input_type=list[EvaluationSpec | int]),
    AfterValidator(_not_empty),
]
Probes = Annotated[
    list[ProbeSpec],
    BeforeValidator(_probe_entries, json_schema_input_type=list[ProbeSpec | ProbeKind]),
]

RESOURCE_KEYS = {
    "cpu": _read_as(float, _cpus),
    "gpu": _read_as(float | Literal["auto"], _gpus),
    "fast": Flag,
}
_Resources = _mapping("Resources", RESOURCE_KEYS)
ARM_SECTIONS = ("grid", "evaluate", "probes", "resources")
NEVER_SEARCHED = [name for name, setting in COMMON.items() if not setting.about.searchable]


class Confirm(Section):
    top: Count = 1
    seeds: Seeds = 5


class Search(Section):
    model_config = ConfigDict(defer_build=True)  # It is built as a part of the whole spec.

    space: dict[str, Any] = {}
    start: list[dict[str, Any]] = []
    samples: Count
    objective: ObjectiveSpec
    cost: Annotated[Cost, _choice(Cost)] | None = None
    sampler: Annotated[Sampler, _choice(Sampler)] = "tpe"
    pruner: Annotated[Pruner, _choice(Pruner)] = "asha"
    grace_epochs: Count | None = None
    reduction: Annotated[int, _whole(values.number(int, ge=2))] = 3
    seed: Index = 0
    concurrency: Count | None = None
    confirm: Confirm | None = None
    where: list[Any] = []
    remember: Flag = True


class Match(Section):
    """For each cost, the setting that is changed until it is the baseline's."""

    parameters: Text | None = None
    train_flops: Text | None = None


def _colour(value: Any) -> str:
    from matplotlib.colors import is_color_like, to_hex  # Only a spec with colours waits for it.

    if not isinstance(value, str) or not is_color_like(value):
        way_out = "Use a name such as gray, or '#0072b2' in quotes."
        raise ValueError(f"is {values.described(value)}, which is not a colour. {way_out}")
    return to_hex(value)


def _label(value: Any) -> str:
    return checked_label(values.text(value))


_inches = values.number(float, ge=2.5, le=20)
Scale = Literal["linear", "log"]
LoggerName = Literal["tensorboard", "wandb"]


class Report(Section):
    """How the report looks, and what it calls a tie. Arms and cells are given by their names."""

    margin: Share = TIE_MARGIN
    labels: dict[str, Annotated[str, PlainValidator(_label, json_schema_input_type=str)]] = {}
    order: Annotated[list[Text], BeforeValidator(values.listed)] = []
    colors: dict[str, Annotated[str, PlainValidator(_colour, json_schema_input_type=str)]] = {}
    width: Annotated[float, PlainValidator(_inches, json_schema_input_type=float)] | None = None
    xscale: Annotated[Scale, _choice(Scale)] | None = None


class Spec(Section):
    """A whole spec. `spec_with` types its mappings, which depend on the settings that exist."""

    name: Name
    description: Text | None = None
    base: dict[str, Any] = {}
    arms: dict[str, dict[str, Any]] = {}
    baseline: Text | None = None
    ablate: dict[str, Any] = {}
    grid: dict[str, Any] = {}
    zip: dict[str, Any] = {}
    exclude: list[dict[str, Any]] = []
    seeds: SweepSeeds = 1
    match: Annotated[Match, _NULL_IS_EMPTY] = Match()
    keep_epochs: Epochs = ()
    runs_from: Annotated[list[Name], BeforeValidator(_matches)] = []
    where: dict[str, Any] = {}
    evaluate: Evaluations | None = None
    probes: Probes = []
    resources: dict[str, Any] = {}
    search: Search | None = None
    report: Annotated[Report, _NULL_IS_EMPTY] = Report()
    log: Annotated[
        list[Annotated[LoggerName, _choice(LoggerName)]],
        BeforeValidator(lambda value: [] if value is None else values.listed(value)),
    ] = []


def spec_with(settings: Mapping[str, SpecSetting], only: Container[str]) -> type[Spec]:
    """Typing every setting takes a quarter of a second, so a spec asks only for those it names."""
    names = tuple(name for name in settings if name in only)
    is_built_in = settings == values.built_in_settings()
    return _built_in_spec(names) if is_built_in else _spec_with(settings, names)


@cache
def _built_in_spec(names: tuple[str, ...]) -> type[Spec]:
    return _spec_with(values.built_in_settings(), names)


def _spec_with(known: Mapping[str, SpecSetting], names: Sequence[str]) -> type[Spec]:
    settings = {name: known[name] for name in names}
    single = {name: _read_as(_as_edited(each), each.read) for name, each in settings.items()}
    stated = {
        name: _read_as(_or_formula(each), each.reader_among(known))
        for name, each in settings.items()
    }
    lists = {name: _list_of(kind) for name, kind in single.items()}
    axes: Any = Annotated[_mapping("Axes", lists), WrapValidator(_in_written_order)]
    searchable = [name for name in settings if name not in NEVER_SEARCHED]
    space = _mapping("Space", {n: _ranges(n, settings[n], lists[n], axes) for n in searchable})
    guess = _mapping("Guess", {name: single[name] for name in searchable})
    sections = dict(zip(ARM_SECTIONS, (axes, Evaluations, Probes, _Resources), strict=True))
    arm = _mapping("Arm", {"space": space} | stated | sections)
    match = _mapping("Cells", lists | {"arm": _list_of(Text)})
    of_runs = {"arm": _list_of(Text), "seed": _list_of(Index), "run_id": _list_of(Text)}
    constraints = _list_of(_read_as(str, partial(formula, settings=known)))
    search: Any = create_model(
        "Search",
        __base__=Search,
        space=(space, {}),
        start=(_list_of(guess), []),
        where=(constraints, []),
    )
    arms: Any = Annotated[GenericAlias(dict, (str, arm)), _NULL_IS_EMPTY]
    matches: Any = Annotated[GenericAlias(list, match), BeforeValidator(_matches)]
    return create_model(
        "Spec",
        __base__=Spec,
        base=(_mapping("Settings", stated), {}),
        arms=(arms, {}),
        ablate=(axes, {}),
        grid=(axes, {}),
        zip=(axes, {}),
        exclude=(matches, []),
        where=(_mapping("Runs", lists | of_runs), {}),
        resources=(_Resources, {}),
        search=(search | None, None),
    )


def _as_edited(setting: SpecSetting) -> Any:
    """A setting's type for the JSON Schema, which only editors go by."""
    kind = setting.kind
    if setting.choices:
        kind = Literal[setting.choices] | Annotated[str, Field(pattern=r"^[\w.]+:\w+$")]
    bounds: dict[str, Any] = {} if get_origin(kind) is tuple else dict(setting.bounds)
    return Annotated[kind, Field(description=setting.meaning, **bounds)]


def _or_formula(setting: SpecSetting) -> Any:
    plain = _as_edited(setting)
    if not setting.may_follow:
        return plain
    worked_out: Any = Annotated[str, Field(pattern="^=")]
    if get_origin(setting.kind) is tuple:
        worked_out = list[int | worked_out]
    return Annotated[plain | worked_out, Field(description=setting.meaning)]


def _ranges(name: str, setting: SpecSetting, listed: Any, axes: Any) -> Any:
    """A setting's entry in a search space: a range, or a list of them for different cases."""
    keys = dict.fromkeys(DISTRIBUTIONS, listed) | {"when": axes, "step": Count, "log": Flag}
    one: Any = Annotated[
        _mapping(f"Parameter_{name}", keys), AfterValidator(range_check(setting.kind))
    ]
    return _list_of(one)
