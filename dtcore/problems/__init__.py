"""The tasks, one in each file. Each owns its examples, its scoring and its published settings."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from dtcore.config import CLASS_SETTINGS, LATER_SETTINGS, SETTING_FIELDS, Own, Settings
from dtcore.optim.choices import OPTIMIZERS
from dtcore.plugins.classes import all_sources, is_plugin, plugin, plugins
from dtcore.plugins.sources import fingerprint
from dtcore.problems.addition import Addition
from dtcore.problems.arrays import Arrays
from dtcore.problems.base import CorpusProblem, Difficulty, GeneratedProblem, Problem, SizedProblem
from dtcore.problems.chess import Chess
from dtcore.problems.logic import Logic
from dtcore.problems.mazes import Mazes
from dtcore.problems.parity import Parity
from dtcore.problems.prefix_sums import PrefixSums
from dtcore.problems.sequences import SequenceProblem
from dtcore.problems.sort import Sort
from dtcore.problems.text import Text
from dtcore.values import checked, plain

if TYPE_CHECKING:
    from dtcore.data import Selection

__all__ = [
    "PROBLEMS",
    "Arrays",
    "CorpusProblem",
    "Difficulty",
    "GeneratedProblem",
    "Problem",
    "SequenceProblem",
    "SizedProblem",
    "problem_of",
    "settings_for",
]

_BUILT_IN = (PrefixSums, Mazes, Chess, Parity, Logic, Addition, Sort, Text, Arrays)
PROBLEMS: dict[str, Problem] = {each.name: each() for each in _BUILT_IN}
STARTING_POINT: dict[str, Any] = {
    **{"train_data": 16, "train_examples": 5000, "width": 32, "alpha": 0.5, "clip": 1.0},
    **{"lr_milestones": (), "warmup_epochs": 0, "batch_size": 50, "epochs": 10},
}
"""For what a problem's `defaults` leave out, if it is a user's or `arrays`."""


def kind_of(problem: str) -> type[Problem]:
    if not is_plugin(problem):
        if problem not in PROBLEMS:
            raise ValueError(f"{problem!r} is not a problem. Choose from {', '.join(PROBLEMS)}.")
        return type(PROBLEMS[problem])
    found = plugin(problem)
    reads_files = isinstance(found.kind, type) and issubclass(found.kind, Arrays)
    return found.subclass_of(Arrays if reads_files else GeneratedProblem)


def options_of(settings: Settings) -> Own:
    """A user's generated problem has settings of its own instead."""
    kind = kind_of(settings.problem)
    reads_ours = not is_plugin(settings.problem) or issubclass(kind, Arrays)
    return tuple(kind.options_in(settings).items()) if reads_ours else ()


def problem_of(chosen: "Settings | Selection") -> Problem:
    options = options_of(chosen) if isinstance(chosen, Settings) else chosen.options
    arguments = [found.arguments(chosen.own) for found in plugins(chosen.problem)] or [{}]
    return _instance(kind_of(chosen.problem), options, **arguments[0])


def settings_for(problem: str, **changes: Any) -> Settings:
    """The problem's published settings, with `changes`. With halting, alpha is 0 unless given."""
    from dtcore.models import MODELS  # Models describe their layers by the problem's.

    kind = kind_of(problem)
    values = dict(STARTING_POINT) if is_plugin(problem) else {}
    if issubclass(kind, Arrays):
        values = STARTING_POINT | {"train_examples": None}
    values |= dict(kind.defaults) | changes
    if (model := checked("model", values.get("model", "dt"))) not in MODELS and not is_plugin(
        model
    ):
        raise ValueError(f"{model!r} is not a model. Choose from {', '.join(MODELS)}.")
    names, own, given = [problem], {}, dict[str, Any]()
    for setting in CLASS_SETTINGS:  # In this order, because an earlier class may hide `method`.
        names += [values[setting]] if isinstance(values.get(setting), str) else []
        for name, each in (p for found in plugins(names[-1]) for p in found.parameters.items()):
            is_its = name in values and (name in LATER_SETTINGS or name not in SETTING_FIELDS)
            given |= {name: plain(values.pop(name))} if is_its else {}
            own[name] = given.get(name, each.default)
    for found in plugins(values.get("method") or ""):
        changes = {"halting": getattr(found.kind, "halting", "none")} | changes
    if changes.get("halting", "none") != "none":
        values |= {"halting": changes["halting"], "alpha": changes.get("alpha", 0.0)}
    values = {name: checked(name, value) for name, value in values.items()}
    if (optimizer := values.get("optimizer", "adam")) not in OPTIMIZERS and not is_plugin(
        optimizer
    ):
        raise ValueError(f"optimizer is {optimizer!r}. Use one of: {', '.join(OPTIMIZERS)}.")
    code = fingerprint(all_sources(names))
    return Settings(problem=problem, **values, own=tuple(sorted(own.items())), code=code)


@lru_cache(maxsize=64, typed=True)
def _instance(kind: type[Problem], options: Own, /, **arguments: Any) -> Problem:
    problem = kind(**arguments)
    if options:
        problem.dtcore_options = dict(options)
    return problem
