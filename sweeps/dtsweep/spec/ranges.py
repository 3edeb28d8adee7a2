"""One setting's entry in a search space, whose bounds and choices are read as the setting is."""

from collections.abc import Callable
from typing import Any, get_args, get_origin

DISTRIBUTIONS = ("uniform", "log_uniform", "int", "choice")
RANGE_OPTIONS = ("step", "log", "when")


def range_check(kind: Any) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A function that refuses an entry which does not suit a setting of this type."""
    numbers = () if get_origin(kind) is tuple else (kind, *get_args(kind)[:1])
    allowed = [*["uniform", "log_uniform"] * (float in numbers), *["int"] * (int in numbers)]

    def check(entry: dict[str, Any]) -> dict[str, Any]:
        given = [key for key in DISTRIBUTIONS if key in entry]
        if len(given) != 1 or given[0] not in (*allowed, "choice"):
            raise ValueError(f"needs exactly one of: {', '.join([*allowed, 'choice'])}.")
        bounds = entry[given[0]]
        if given != ["choice"] and (len(bounds) != 2 or None in bounds or bounds[0] >= bounds[1]):
            raise ValueError(f"needs {given[0]}: [low, high], with low below high.")
        if given == ["log_uniform"] and bounds[0] <= 0:
            raise ValueError("is log_uniform, so its low end must be above 0. Or use uniform.")
        if given == ["int"]:
            _check_whole(*bounds, step=entry.get("step", 1), log=entry.get("log", False))
        elif options := sorted(entry.keys() & {"step", "log"}):
            raise ValueError(f"has {options[0]}, which is for an int range. Remove it.")
        return entry

    return check


def _check_whole(low: int, high: int, *, step: int, log: bool) -> None:
    if log and step > 1:
        raise ValueError("has both log and step. Keep one, or list the values under choice.")
    if log and low < 1:
        raise ValueError("has log, so its low end must be at least 1.")
    if spare := (high - low) % step:
        raise ValueError(
            f"cannot reach {high} from {low} in steps of {step}. End it at {high - spare + step}."
        )
