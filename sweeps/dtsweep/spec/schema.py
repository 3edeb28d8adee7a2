"""The sections of a spec. `settings_schema` types the ones that hold settings."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, create_model

from dtcore.config.declaration import Setting
from dtcore.config.evaluation import (
    OPTION_KEYS,
    PROBE_KEYS,
    EvaluationOptions,
    ProbeKind,
    TestPrecision,
)
from dtcore.config.settings import COMMON
from dtsweep.spec import field_types as typed
from dtsweep.spec import values
from dtsweep.spec.field_types import choice_of, not_empty, read_with
from dtsweep.store.run_records import Weights
from dtsweep.store.scores import TIE_MARGIN, Cost, Metric

MAX_EXAMPLES = 100_000_000
RESOURCE_KEYS = {
    "cpu": typed.Cpus,
    "gpu": typed.Gpus,
    "workers": typed.Workers,
    "micro_batch": typed.OptionalCount,
    "compile": typed.FlagOrAuto,
    "repeatable": typed.Flag,
    "fast": typed.Flag,
}
ARM_SECTIONS = ("grid", "evaluate", "probes", "resources")
NEVER_SEARCHED = [name for name, setting in COMMON.items() if not setting.about.searchable]
NULL_IS_EMPTY = BeforeValidator(lambda value: {} if value is None else value)
OPTIONAL_LIST = BeforeValidator(values.optional_list)

Sampler = Literal["tpe", "random"]
Pruner = Literal["asha", "none"]
Format = Literal["pdf", "svg", "png"]
Scale = Literal["linear", "log"]
LoggerName = Literal["tensorboard", "wandb"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class MeasurementSpec(Section):
    name: typed.Text | None = None
    data: typed.Data | None = None
    iterations: typed.Iterations | None = None
    examples: Annotated[int, read_with(values.number(int, ge=1, le=MAX_EXAMPLES), int)] | None = (
        None
    )
    checkpoint: typed.Checkpoints = "best"
    data_source: typed.Name | None = None
    loops: typed.Share | None = None
    allow_overlap: typed.Flag = False
    precision: Annotated[TestPrecision, choice_of(TestPrecision)] = "float32"

    @property
    def weights(self) -> Weights:
        """The single `checkpoint`. An entry that lists several must have been split first."""
        assert not isinstance(self.checkpoint, typed.Several)
        return self.checkpoint

    def stated(self, keys: Iterable[str]) -> dict[str, Any]:
        """Return the entry's values for these keys, leaving out those that it does not give."""
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}


def _with_options(declared: Mapping[str, Setting]) -> Any:
    """Subclass `MeasurementSpec` with an optional key for each of these options that it lacks."""
    keys: dict[str, Any] = {}
    for key, setting in declared.items():
        if key not in MeasurementSpec.model_fields:
            reader = read_with(values.spec_setting(setting, values.text).read, setting.kind)
            kind: Any = Annotated[setting.kind, reader]
            keys[key] = (kind | None, Field(None, description=setting.about.meaning))
    return create_model("Options", __base__=MeasurementSpec, **keys)


if TYPE_CHECKING:  # mypy cannot see keys that are made from declarations.
    _WithTestOptions = MeasurementSpec
    _WithProbeOptions = MeasurementSpec
else:
    _WithTestOptions = _with_options(OPTION_KEYS)
    _WithProbeOptions = _with_options(PROBE_KEYS)


class EvaluationSpec(_WithTestOptions):
    metrics: Annotated[tuple[str, ...], read_with(values.several(values.user_code), list[str])] = ()

    @property
    def options(self) -> EvaluationOptions:
        return EvaluationOptions.from_keys(self.stated(OPTION_KEYS))


class ObjectiveSpec(EvaluationSpec):
    metric: Annotated[Metric, choice_of(Metric)] = "final"


class ProbeSpec(_WithProbeOptions):
    kind: Annotated[ProbeKind, choice_of(ProbeKind)]


def _test_entries(value: Any) -> list[Any]:
    """Expand the short forms `evaluate: 512` and `evaluate: [48, 512]`."""
    return [{"data": entry} if isinstance(entry, str) else entry for entry in values.as_list(value)]


def _probe_entries(value: Any) -> list[Any]:
    """Expand the short form `probes: [alignment]`."""
    entries = values.optional_list(value)
    return [{"kind": entry} if isinstance(entry, str) else entry for entry in entries]


Evaluations = Annotated[
    list[EvaluationSpec],
    BeforeValidator(_test_entries, json_schema_input_type=list[EvaluationSpec | int]),
    AfterValidator(not_empty),
]
Probes = Annotated[
    list[ProbeSpec],
    BeforeValidator(_probe_entries, json_schema_input_type=list[ProbeSpec | ProbeKind]),
]


class Confirm(Section):
    top: typed.Count | None = None
    seeds: typed.Seeds = 5


class Budget(Section):
    """A limit for the whole sweep, in one of two units."""

    hours: Annotated[float, read_with(values.number(float, gt=0), float)] | None = None
    epochs: typed.Count | None = None


class Search(Section):
    model_config = ConfigDict(defer_build=True)  # It is built later, with the whole spec.

    space: dict[str, Any] = {}
    start: list[dict[str, Any]] = []
    samples: typed.Count | None = None
    budget: Budget | None = None
    objective: ObjectiveSpec
    cost: Annotated[Cost, choice_of(Cost)] | None = None
    sampler: Annotated[Sampler, choice_of(Sampler)] = "tpe"
    pruner: Annotated[Pruner, choice_of(Pruner)] = "asha"
    grace_epochs: typed.Count | None = None
    reduction: Annotated[int, read_with(values.number(int, ge=2), int)] = 3
    seed: typed.Index = 0
    concurrency: typed.Count | None = None
    confirm: Confirm | None = None
    where: list[Any] = []
    remember: typed.Flag = True


class Match(Section):
    """For each cost, the setting to adjust until a cell's cost matches the baseline's."""

    parameters: typed.Text | None = None
    train_flops: typed.Text | None = None


class Report(Section):
    """How the report looks, and what it calls a tie. Arms and cells are given by their names."""

    margin: typed.Share = TIE_MARGIN
    labels: dict[str, typed.Label] = {}
    order: Annotated[list[typed.Text], BeforeValidator(values.as_list)] = []
    cells: Annotated[list[typed.Text], BeforeValidator(values.as_list)] = []
    formats: Annotated[
        list[Annotated[Format, choice_of(Format)]], BeforeValidator(values.as_list)
    ] = []
    colors: dict[str, typed.Colour] = {}
    width: Annotated[float, read_with(values.number(float, ge=2.5, le=20), float)] | None = None
    xscale: Annotated[Scale, choice_of(Scale)] | None = None


class Spec(Section):
    """A whole spec. `spec_model` types its mappings, which depend on the settings that exist."""

    name: typed.Name
    description: typed.Text | None = None
    variables: Annotated[dict[str, typed.Number], NULL_IS_EMPTY] = {}
    base: dict[str, Any] = {}
    arms: dict[str, dict[str, Any]] = {}
    baseline: typed.Text | None = None
    ablate: dict[str, Any] = {}
    grid: dict[str, Any] = {}
    zip: dict[str, Any] = {}
    exclude: list[dict[str, Any]] = []
    seeds: typed.SweepSeeds = 1
    match: Annotated[Match, NULL_IS_EMPTY] = Match()
    keep_epochs: typed.Epochs = ()
    runs_from: Annotated[list[typed.Name], OPTIONAL_LIST] = []
    where: dict[str, Any] = {}
    evaluate: Evaluations | None = None
    probes: Probes = []
    resources: dict[str, Any] = {}
    search: Search | None = None
    report: Annotated[Report, NULL_IS_EMPTY] = Report()
    log: Annotated[list[Annotated[LoggerName, choice_of(LoggerName)]], OPTIONAL_LIST] = []
