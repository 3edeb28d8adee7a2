"""The tasks, one in each file. Each defines its examples, its scoring and its default settings."""

from functools import lru_cache

from dtcore.config import Settings
from dtcore.config.defaults import settings_for
from dtcore.config.parts import BUILT_IN, part, user_arguments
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
    """Return the settings that change a run's examples: a user's first, then the built-in ones."""
    built_in = part("problem", settings.problem).options_in(settings)
    return (*user_arguments(settings.problem, settings).items(), *built_in.items())


def problem_of(settings: Settings) -> Problem:
    return problem_with(settings.problem, options_of(settings))


def problem_with(name: str, options: Values) -> Problem:
    return _instance(part("problem", name), **dict(options))


def forget_instances() -> None:
    """Drop the cached problems, so that the state of a user's one cannot reach the next run."""
    _instance.cache_clear()


@lru_cache(maxsize=64, typed=True)
def _instance(kind: type[Problem], /, **options: object) -> Problem:
    return kind.with_options(options)
