"""The problems by name, and their published settings."""

from typing import Any

from dtcore.config import Settings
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

__all__ = [
    "PROBLEMS",
    "CorpusProblem",
    "Difficulty",
    "GeneratedProblem",
    "Problem",
    "SequenceProblem",
    "SizedProblem",
    "settings_for",
]

PROBLEMS: dict[str, Problem] = {
    each.name: each
    for each in (PrefixSums(), Mazes(), Chess(), Parity(), Logic(), Addition(), Sort(), Text())
}


def settings_for(problem: str, **changes: Any) -> Settings:
    """The problem's published settings, with `changes`. Under ACT, alpha is 0 unless given."""
    if problem not in PROBLEMS:
        raise ValueError(f"{problem!r} is not a problem. Choose from {', '.join(PROBLEMS)}.")
    under_act = {"alpha": 0.0} if changes.get("halting") == "act" else {}
    return Settings(problem=problem, **{**PROBLEMS[problem].defaults, **under_act, **changes})
