"""The tasks, one in each file. Each owns its examples, its scoring and its published settings."""

from functools import lru_cache
from typing import Any, Protocol

from dtcore.config import LATER_SETTINGS, SETTING_FIELDS, Own, Settings
from dtcore.plugins.classes import Plugin, all_sources, is_plugin, plugin, plugins
from dtcore.plugins.sources import fingerprint
from dtcore.problems.addition import Addition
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

__all__ = [
    "PROBLEMS",
    "CorpusProblem",
    "Difficulty",
    "GeneratedProblem",
    "Problem",
    "SequenceProblem",
    "SizedProblem",
    "problem_of",
    "settings_for",
]

PROBLEMS: dict[str, Problem] = {
    each.name: each
    for each in (PrefixSums(), Mazes(), Chess(), Parity(), Logic(), Addition(), Sort(), Text())
}
STARTING_POINT: dict[str, Any] = {
    **{"train_data": 16, "train_examples": 5000, "width": 32, "alpha": 0.5, "clip": 1.0},
    **{"lr_milestones": (), "warmup_epochs": 0, "batch_size": 50, "epochs": 10},
}
"""For what the `defaults` of a user's problem leave out."""


class HasProblem(Protocol):
    @property
    def problem(self) -> str: ...
    @property
    def own(self) -> Own: ...


def problem_of(settings: HasProblem) -> Problem:
    if not is_plugin(settings.problem):
        return PROBLEMS[settings.problem]
    found = plugin(settings.problem)
    return _instance(_kind(found), **found.arguments(settings.own))


def settings_for(problem: str, **changes: Any) -> Settings:
    """The problem's published settings, with `changes`. With halting, alpha is 0 unless given."""
    if is_plugin(problem):
        defaults = STARTING_POINT | dict(_kind(plugin(problem)).defaults)
    elif problem in PROBLEMS:
        defaults = dict(PROBLEMS[problem].defaults)
    else:
        raise ValueError(f"{problem!r} is not a problem. Choose from {', '.join(PROBLEMS)}.")
    if changes.get("halting", "none") != "none":
        defaults["alpha"] = 0.0
    values = defaults | changes
    from dtcore.models import MODELS  # Models describe their layers by the problem's.

    if (model := checked("model", values.get("model", "dt"))) not in MODELS and not is_plugin(
        model
    ):
        raise ValueError(f"{model!r} is not a model. Choose from {', '.join(MODELS)}.")
    names = (problem, model)
    own = {n: each.default for found in plugins(*names) for n, each in found.parameters.items()}
    for name in own.keys() & values.keys() - (SETTING_FIELDS.keys() - set(LATER_SETTINGS)):
        own[name] = plain(values.pop(name))
    values = {name: checked(name, value) for name, value in values.items()}
    code = fingerprint(all_sources(names))
    return Settings(problem=problem, **values, own=tuple(sorted(own.items())), code=code)


def _kind(found: Plugin) -> type[GeneratedProblem]:
    return found.subclass_of(GeneratedProblem)  # type: ignore[type-abstract]


@lru_cache(maxsize=64, typed=True)
def _instance(kind: type[Problem], /, **arguments: Any) -> Problem:
    return kind(**arguments)
