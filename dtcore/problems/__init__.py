"""The problems by name, and their published settings."""

from typing import Any

from dtcore.config import Settings
from dtcore.problems.base import Difficulty, GeneratedProblem, Problem
from dtcore.problems.chess import Chess
from dtcore.problems.mazes import Mazes
from dtcore.problems.prefix_sums import PrefixSums

__all__ = ["PROBLEMS", "Difficulty", "GeneratedProblem", "Problem", "settings_for"]

PROBLEMS: dict[str, Problem] = {p.name: p for p in (PrefixSums(), Mazes(), Chess())}


def settings_for(problem: str, **changes: Any) -> Settings:
    """The problem's published settings, with `changes`."""
    if problem not in PROBLEMS:
        raise ValueError(f"{problem!r} is not a problem. Choose from {', '.join(PROBLEMS)}.")
    return Settings(problem=problem, **{**PROBLEMS[problem].defaults, **changes})
