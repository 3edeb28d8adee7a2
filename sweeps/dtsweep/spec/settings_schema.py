"""Building the pydantic model of a spec, with a typed key wherever a setting may be written."""

from collections.abc import Callable, Container, Mapping, Sequence
from functools import cache, partial
from types import GenericAlias
from typing import Annotated, Any, Literal, get_origin

from pydantic import AfterValidator, ConfigDict, Field, WrapValidator, create_model, with_config
from typing_extensions import TypedDict

from dtsweep.spec import schema
from dtsweep.spec.field_types import Count, Flag, Index, Text, list_of, read_with
from dtsweep.spec.formulas import formula
from dtsweep.spec.ranges import DISTRIBUTIONS, check_range
from dtsweep.spec.values import Reader, SpecSetting, built_in_settings


def spec_model(settings: Mapping[str, SpecSetting], only: Container[str]) -> type[schema.Spec]:
    """Build a model with `only` the settings that a spec names. All take a quarter of a second."""
    names = tuple(name for name in settings if name in only)
    return _built_in_model(names) if settings == built_in_settings() else _model(settings, names)


@cache
def _built_in_model(names: tuple[str, ...]) -> type[schema.Spec]:
    return _model(built_in_settings(), names)


def _model(settings: Mapping[str, SpecSetting], names: Sequence[str]) -> type[schema.Spec]:
    plain, with_formulas = {}, {}
    for name in names:
        setting = settings[name]
        plain[name] = _read_as(_editor_type(setting), setting.read)
        with_formulas[name] = _read_as(_or_formula(setting), setting.formula_reader(settings))
    lists = {name: list_of(kind) for name, kind in plain.items()}
    axes: Any = Annotated[_mapping("Axes", lists), WrapValidator(_in_written_order)]

    searchable = [name for name in names if name not in schema.NEVER_SEARCHED]
    space = _mapping("Space", {n: _ranges(n, settings[n], lists[n], axes) for n in searchable})
    search: Any = create_model(
        "Search",
        __base__=schema.Search,
        space=(space, {}),
        start=(list_of(_mapping("Guess", {name: plain[name] for name in searchable})), []),
        where=(list_of(_read_as(str, partial(formula, settings=settings))), []),
    )

    resources = _mapping("Resources", schema.RESOURCE_KEYS)
    section_types = (axes, schema.Evaluations, schema.Probes, resources)
    sections = dict(zip(schema.ARM_SECTIONS, section_types, strict=True))
    arm = _mapping("Arm", {"space": space} | with_formulas | sections)
    cell_filter = lists | {"arm": list_of(Text)}
    run_filter = cell_filter | {"seed": list_of(Index), "run_id": list_of(Text)}
    arms: Any = GenericAlias(dict, (str, arm))
    exclude: Any = GenericAlias(list, _mapping("Cells", cell_filter))
    return create_model(
        "Spec",
        __base__=schema.Spec,
        base=(_mapping("Settings", with_formulas), {}),
        arms=(Annotated[arms, schema.NULL_IS_EMPTY], {}),
        ablate=(axes, {}),
        grid=(axes, {}),
        zip=(axes, {}),
        exclude=(Annotated[exclude, schema.OPTIONAL_LIST], []),
        where=(_mapping("Runs", run_filter), {}),
        resources=(resources, {}),
        search=(search | None, None),
    )


def _read_as(kind: Any, read: Reader) -> Any:
    return Annotated[kind, read_with(read, kind)]


def _mapping(name: str, keys: dict[str, Any]) -> Any:
    """Return the type of a dict that may have any of these keys, and no other."""
    make: Callable[..., type] = TypedDict  # type: ignore[assignment]
    typed = with_config(ConfigDict(extra="forbid"))(make(name, keys, total=False))
    return Annotated[typed, schema.NULL_IS_EMPTY]


def _in_written_order(value: Any, validate: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    valid = validate(value)
    return {name: valid[name] for name in value or ()}


def _editor_type(setting: SpecSetting) -> Any:
    """Return a setting's type for the JSON Schema, which only editors use."""
    kind = setting.kind
    if setting.choices:
        kind = Literal[setting.choices] | Annotated[str, Field(pattern=r"^[\w.]+:\w+$")]
    bounds: dict[str, Any] = {} if get_origin(kind) is tuple else dict(setting.bounds)
    return Annotated[kind, Field(description=setting.meaning, **bounds)]


def _or_formula(setting: SpecSetting) -> Any:
    plain = _editor_type(setting)
    if not setting.takes_formula:
        return plain
    text: Any = Annotated[str, Field(pattern="^=")]
    if get_origin(setting.kind) is tuple:
        text = list[int | text]
    return Annotated[plain | text, Field(description=setting.meaning)]


def _ranges(name: str, setting: SpecSetting, value_list: Any, axes: Any) -> Any:
    """Return the type of a search space's entry: a range, or a list of ranges with `when`."""
    keys = dict.fromkeys(DISTRIBUTIONS, value_list) | {"when": axes, "step": Count, "log": Flag}
    check = AfterValidator(partial(check_range, kind=setting.kind))
    return list_of(Annotated[_mapping(f"Parameter_{name}", keys), check])
