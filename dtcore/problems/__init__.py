"""The tasks, one in each file. Each owns its examples, its scoring and its published settings."""

from functools import lru_cache

from dtcore.config import Settings
from dtcore.config.defaults import settings_for
from dtcore.config.parts import BUILT_IN, own_arguments, part
from dtcore.config.settings import Values
from dtcore.problems.arrays import Arrays
from dtcore.problems.base import (
    CorpusProblem,
    GeneratedProblem,
    PooledProblem,
    Problem,
    SizedProblem,
)
from dtcore.problems.sequences import SequenceProblem

__all__ = [
    "PROBLEMS",
    "Arrays",
    "CorpusProblem",
    "GeneratedProblem",
    "PooledProblem",
    "Problem",
    "SequenceProblem",
    "SizedProblem",
    "problem_of",
    "settings_for",
]

PROBLEMS: dict[str, Problem] = {name: part("problem", name)() for name in BUILT_IN["problem"]}


def options_of(settings: Settings) -> Values:
    """The values that decide a run's examples: the problem's own settings, and then ours."""
    ours = part("problem", settings.problem).options_in(settings)
    return (*own_arguments(settings.problem, settings).items(), *ours.items())


def problem_of(settings: Settings) -> Problem:
    return problem_with(settings.problem, options_of(settings))


def problem_with(name: str, options: Values) -> Problem:
    return _instance(part("problem", name), **dict(options))


def forget_instances() -> None:
    """A user's problem may have cached something, which the next run must not find."""
    _instance.cache_clear()


@lru_cache(maxsize=64, typed=True)
def _instance(kind: type[Problem], /, **options: object) -> Problem:
    return kind.with_options(options)
