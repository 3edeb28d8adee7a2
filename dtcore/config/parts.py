"""Finding a run's parts by their names, and the settings that they declare.

A part is a problem, a net, a method or an optimizer. Built-in parts are named as `module:Class`,
like a user's, and are imported on first use. To add one, write its file and list it in `BUILT_IN`.
"""

import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal

from dtcore.config.declaration import Effect, Setting, SettingError, settings_in
from dtcore.config.settings import COMMON, Settings
from dtcore.plugins.classes import PluginError, is_built_in, is_plugin, plugin

Role = Literal["problem", "model", "method", "optimizer"]

BUILT_IN: dict[Role, dict[str, str]] = {
    "problem": {
        "prefix_sums": "dtcore.problems.prefix_sums:PrefixSums",
        "mazes": "dtcore.problems.mazes:Mazes",
        "chess": "dtcore.problems.chess:Chess",
        "parity": "dtcore.problems.parity:Parity",
        "logic": "dtcore.problems.logic:Logic",
        "addition": "dtcore.problems.addition:Addition",
        "sort": "dtcore.problems.sort:Sort",
        "text": "dtcore.problems.text:Text",
        "group_products": "dtcore.problems.group_products:GroupProducts",
        "token_parity": "dtcore.problems.token_tasks:TokenParity",
        "token_copy": "dtcore.problems.token_tasks:TokenCopy",
        "token_addition": "dtcore.problems.token_tasks:TokenAddition",
        "grid_mazes": "dtcore.problems.grid_mazes:GridMazes",
        "sudoku": "dtcore.problems.sudoku:Sudoku",
        "arrays": "dtcore.problems.arrays:Arrays",
    },
    "model": {
        "dt": "dtcore.networks.deep_thinking:DeepThinking",
        "feedforward": "dtcore.networks.deep_thinking:FeedForward",
        "dt_l": "dtcore.networks.lipschitz:Lipschitz",
        "transformer": "dtcore.networks.transformer:Transformer",
        "trm": "dtcore.networks.trm:TRM",
        "peers": "dtcore.networks.peers:Peers",
        "rnn": "dtcore.networks.recurrent:Recurrent",
        "lstm": "dtcore.networks.recurrent:LSTM",
        "gru": "dtcore.networks.recurrent:GRU",
    },
    "method": {
        "progressive": "dtcore.methods.progressive:Progressive",
        "token_by_token": "dtcore.methods.token_by_token:TokenByToken",
        "act": "dtcore.methods.act:ACT",
        "ponder": "dtcore.methods.ponder:PonderNet",
        "unrolled": "dtcore.methods.unrolled:Unrolled",
    },
    "optimizer": {
        "adam": "dtcore.optim.adam:Adam",
        "adamw": "dtcore.optim.adam:AdamW",
        "adam_atan2": "dtcore.optim.adam_atan2:AdamAtan2",
        "radam": "dtcore.optim.adam:RAdam",
        "sgd": "dtcore.optim.sgd:SGD",
        "muon": "dtcore.optim.muon:Muon",
    },
}
DEFAULT_METHODS = ("progressive", "token_by_token", "act", "ponder")
"""A run that names no `method` gets one of these, according to its net and its `halting`."""
BASES: dict[Role, tuple[str, ...]] = {
    "problem": ("dtcore.problems.base:GeneratedProblem", "dtcore.problems.arrays:Arrays"),
    "model": ("dtcore.networks.base:Network",),
    "method": ("dtcore.methods.base:Method",),
    "optimizer": ("torch.optim:Optimizer",),
}
"""A user's class must be a subclass of one of these."""
PART_AFFECTS: dict[Role, Effect] = {
    "problem": "data",
    "model": "net",
    "method": "loss",
    "optimizer": "training",
}
ADAPTER = "dtcore.optim.adapter:Adapter"
"""The part that wraps any optimizer that is not built in."""

_import_class = cache(pkgutil.resolve_name)


def part(role: Role, name: str) -> Any:
    """Return the built-in or user's class of that name."""
    if not is_plugin(name):
        if name not in BUILT_IN[role]:
            raise SettingError(role, f"is {name!r}. Use one of: {', '.join(BUILT_IN[role])}.")
        return _import_class(BUILT_IN[role][name])
    kind, bases = plugin(name).kind, tuple(map(_import_class, BASES[role]))
    if not (isinstance(kind, type) and issubclass(kind, bases)):
        raise PluginError(f"{kind.__name__} must be a subclass of {bases[0].__name__}.")
    if missing := sorted(getattr(kind, "__abstractmethods__", ())):
        raise PluginError(f"{kind.__name__} lacks the methods: {', '.join(missing)}. Add them.")
    return kind


def default_method(model: str, halting: str) -> Any:
    """Return the class of the method for a run that names none."""
    no_halting = "token_by_token" if part("model", model).reads_tokens else "progressive"
    return part("method", no_halting if halting == "none" else halting)


def method_of(settings: Settings) -> Any:
    if not (name := settings.method):
        return default_method(settings.model, settings.halting)
    if name in DEFAULT_METHODS:
        way_out = f"Write `halting: {name}`." if name in ("act", "ponder") else "Remove it."
        raise SettingError("method", f"cannot be {name}, which is chosen for you. {way_out}")
    return part("method", name)


def parts_of(settings: Settings) -> list[Any]:
    """Return the classes of a run's problem, net, method and optimizer."""
    name = settings.optimizer
    optimizer = _import_class(ADAPTER) if is_plugin(name) else part("optimizer", name)
    problem, model = part("problem", settings.problem), part("model", settings.model)
    return [problem, model, method_of(settings), optimizer]


@cache
def built_in_settings_of(kind: type) -> dict[str, Setting]:
    """Return the built-in settings that a class declares or inherits."""
    settings: dict[str, Setting] = {}
    for base in filter(is_built_in, reversed(kind.__mro__)):
        init = vars(base).get("__init__")
        if init and (hasattr(init, "is_inheritable") or init is kind.__init__):  # type: ignore[misc]
            settings |= settings_in(init)
    return settings


@cache
def all_part_settings() -> dict[str, Setting]:
    """Return the settings of every built-in part. This loads torch."""
    return {setting.name: setting for _, setting in _settings_by_role()}


@cache
def settings_affecting(*effects: Effect) -> tuple[str, ...]:
    """Return the names of the built-in settings with any of these effects. This loads torch."""
    names = [name for name, setting in COMMON.items() if {*setting.about.affects} & {*effects}]
    for role, setting in _settings_by_role():
        if {PART_AFFECTS[role], *setting.about.affects} & {*effects}:
            names.append(setting.name)
    return tuple(dict.fromkeys(names))


def _settings_by_role() -> Iterator[tuple[Role, Setting]]:
    for role, names in BUILT_IN.items():
        for name in names:
            yield from (
                (role, setting) for setting in built_in_settings_of(part(role, name)).values()
            )


def user_settings_of(name: str) -> dict[str, Setting]:
    """Return the settings that a user's class declares itself, or none for any other name."""
    if not is_plugin(name) or not plugin(name).sources:
        return {}
    kind = plugin(name).kind
    if not isinstance(kind, type) or is_built_in(kind.__init__):  # type: ignore[misc]
        return {}
    declared = settings_in(kind)
    if not any(base.__module__ == "torch.optim.optimizer" for base in kind.__mro__):
        return declared
    if "__init__" not in vars(kind):
        return {}
    # An optimizer also takes built-in settings, such as `lr`, and values that no spec can hold.
    built_in = {*COMMON, *built_in_settings_of(_import_class(ADAPTER))}
    plain = (s for s in declared.values() if isinstance(s.default, bool | int | float | str))
    return {setting.name: setting for setting in plain if setting.name not in built_in}


def user_arguments(name: str, settings: Settings) -> dict[str, Any]:
    """Return the run's values of the settings that the user's class `name` declares."""
    values = dict(settings.own)
    return {
        key: values.get(key, setting.default) for key, setting in user_settings_of(name).items()
    }
