"""Checking one setting's range in a search space."""

from typing import Any, get_args, get_origin

DISTRIBUTIONS = ("uniform", "log_uniform", "int", "choice")
RANGE_OPTIONS = ("step", "log", "when")


def check_range(entry: dict[str, Any], *, kind: Any) -> dict[str, Any]:
    """Return the entry, or raise `ValueError` if it does not suit a setting of type `kind`."""
    types = () if get_origin(kind) is tuple else (kind, *get_args(kind)[:1])
    allowed = ["choice"]
    if float in types:
        allowed = ["uniform", "log_uniform", "choice"]
    elif int in types:
        allowed = ["int", "choice"]
    given = [key for key in DISTRIBUTIONS if key in entry]
    if len(given) != 1 or given[0] not in allowed:
        raise ValueError(f"needs exactly one of: {', '.join(allowed)}.")
    bounds = entry[given[0]]
    if given != ["choice"] and (len(bounds) != 2 or None in bounds or bounds[0] >= bounds[1]):
        raise ValueError(f"needs {given[0]}: [low, high], with low below high.")
    if given == ["log_uniform"] and bounds[0] <= 0:
        raise ValueError("is log_uniform, so its low end must be above 0. Or use uniform.")
    if given == ["int"]:
        _check_int_range(*bounds, step=entry.get("step", 1), log=entry.get("log", False))
    elif options := sorted(entry.keys() & {"step", "log"}):
        raise ValueError(f"has {options[0]}, which is for an int range. Remove it.")
    return entry


def _check_int_range(low: int, high: int, *, step: int, log: bool) -> None:
    if log and step > 1:
        raise ValueError("has both log and step. Keep one, or list the values under choice.")
    if log and low < 1:
        raise ValueError("has log, so its low end must be at least 1.")
    if remainder := (high - low) % step:
        end = high - remainder + step
        raise ValueError(f"cannot reach {high} from {low} in steps of {step}. End it at {end}.")
