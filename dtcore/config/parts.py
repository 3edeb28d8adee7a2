"""Finding a run's parts by their names, and the settings that they declare.

Ours are named as a user's are, and none is imported until it is asked for. To add one, write its
file and give it a line in `BUILT_IN`.
"""

import pkgutil
from functools import cache
from typing import Any, Literal

from dtcore.config.declaration import Effect, Setting, SettingError, settings_in
from dtcore.config.settings import COMMON, Settings
from dtcore.plugins.classes import PluginError, is_ours, is_plugin, plugin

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
        "sudoku": "dtcore.problems.sudoku:Sudoku",
        "arrays": "dtcore.problems.arrays:Arrays",
    },
    "model": {
        "dt": "dtcore.networks.deep_thinking:DeepThinking",
        "feedforward": "dtcore.networks.deep_thinking:FeedForward",
        "dt_l": "dtcore.networks.lipschitz:Lipschitz",
        "transformer": "dtcore.networks.transformer:Transformer",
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
        "radam": "dtcore.optim.adam:RAdam",
        "sgd": "dtcore.optim.sgd:SGD",
        "muon": "dtcore.optim.muon:Muon",
    },
}
USUAL_METHODS = ("progressive", "token_by_token", "act", "ponder")
"""`halting` and the net choose among these. The setting `method` names any other."""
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
"""The part that stands for any optimizer but ours."""

_resolved = cache(pkgutil.resolve_name)


def part(role: Role, name: str) -> Any:
    """The class of that name, be it ours or the user's."""
    if not is_plugin(name):
        if name not in BUILT_IN[role]:
            raise SettingError(role, f"is {name!r}. Use one of: {', '.join(BUILT_IN[role])}.")
        return _resolved(BUILT_IN[role][name])
    kind, bases = plugin(name).kind, tuple(map(_resolved, BASES[role]))
    if not (isinstance(kind, type) and issubclass(kind, bases)):
        raise PluginError(f"{kind.__name__} must be a subclass of {bases[0].__name__}.")
    if missing := sorted(getattr(kind, "__abstractmethods__", ())):
        raise PluginError(f"{kind.__name__} lacks the methods: {', '.join(missing)}. Add them.")
    return kind


def usual_method(model: str, halting: str) -> Any:
    """The method of a run that names none."""
    plain = "token_by_token" if part("model", model).reads_tokens else "progressive"
    return part("method", plain if halting == "none" else halting)


def method_of(settings: Settings) -> Any:
    if settings.method in USUAL_METHODS:
        raise SettingError("method", f"is {settings.method}, which `halting` and the net choose.")
    named = settings.method and part("method", settings.method)
    return named or usual_method(settings.model, settings.halting)


def parts_of(settings: Settings) -> list[Any]:
    """The classes of a run's problem, net, method and optimizer."""
    name = settings.optimizer
    optimizer = _resolved(ADAPTER) if is_plugin(name) else part("optimizer", name)
    problem, model = part("problem", settings.problem), part("model", settings.model)
    return [problem, model, method_of(settings), optimizer]


@cache
def our_settings(kind: type) -> dict[str, Setting]:
    """The settings of ours that a class has: as one of our parts, or by inheriting from one."""
    found: dict[str, Setting] = {}
    for base in filter(is_ours, reversed(kind.__mro__)):
        if (init := vars(base).get("__init__")) and (
            hasattr(init, "is_inheritable") or init is kind.__init__  # type: ignore[misc]
        ):
            found |= settings_in(init)
    return found


@cache
def all_our_settings() -> dict[str, Setting]:
    """Those of every part of ours. This loads torch."""
    kinds = (part(role, name) for role, names in BUILT_IN.items() for name in names)
    return {name: each for kind in kinds for name, each in our_settings(kind).items()}


@cache
def settings_affecting(*effects: Effect) -> tuple[str, ...]:
    """The names of the built-in settings that affect any of these things. This loads torch."""
    names = [name for name, setting in COMMON.items() if {*setting.about.affects} & {*effects}]
    for role, part_names in BUILT_IN.items():
        for part_name in part_names:
            for name, setting in our_settings(part(role, part_name)).items():
                if {PART_AFFECTS[role], *setting.about.affects} & {*effects}:
                    names.append(name)
    return tuple(dict.fromkeys(names))


def own_settings(name: str) -> dict[str, Setting]:
    """The settings that a user's class declares itself. Any other name has none."""
    if not is_plugin(name) or not (found := plugin(name)).sources:
        return {}
    if not isinstance(kind := found.kind, type) or is_ours(kind.__init__):  # type: ignore[misc]
        return {}
    declared = settings_in(kind)
    if not any(base.__module__ == "torch.optim.optimizer" for base in kind.__mro__):
        return declared
    given = {*COMMON, *our_settings(_resolved(ADAPTER))}  # And it may take what no spec can hold.
    plain = (s for s in declared.values() if isinstance(s.default, bool | int | float | str))
    return {
        each.name: each for each in plain if each.name not in given and "__init__" in vars(kind)
    }


def own_arguments(name: str, settings: Settings) -> dict[str, Any]:
    """The run's values of `own_settings`."""
    given = dict(settings.own)
    return {key: given.get(key, each.default) for key, each in own_settings(name).items()}
