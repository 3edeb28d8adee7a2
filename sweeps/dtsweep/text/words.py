"""Names and values as people read and write them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

NAME_RULE = "Start with a letter or digit, and use up to 100 of those, spaces and _-+.,=@"


def is_plain_name(name: str) -> bool:
    """Return whether the name is safe to use as a file name."""
    return re.fullmatch(r"\w[\w .,+=@-]{0,99}", name) is not None and len(name.encode()) <= 200


def show(value: Any) -> str:
    """Format a setting's value as it is written in a spec."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float():
            return repr(value).removesuffix(".0")
        case tuple() | list():
            return f"[{', '.join(map(show, value))}]"
    return str(value)


def assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in values.items())


def with_sweep_name(sweep: str | None, label: str) -> str:
    return f"{sweep}: {label}" if sweep else label


def byte_size(count: float) -> str:
    """Format a number of bytes, as in "1.5 MB"."""
    power = min(3, max(0, (len(str(int(count))) - 1) // 3))
    return f"{count / 1000**power:,.{min(power, 1)}f} {('B', 'kB', 'MB', 'GB')[power]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def points(difference: float) -> str:
    """Format a difference of two fractions in percentage points, as in "+2.5"."""
    return f"{100 * difference:+.1f}"


def listing(names: Sequence[str], most: int = 4) -> str:
    """Join names, as in "a, b and c" or "a, b and 7 more"."""
    shown = list(names)
    if len(names) > most:
        shown[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def percent(fraction: float) -> str:
    """Format a percentage to one decimal, but never round it to 0% or 100%."""
    return f"{min(max(fraction, 0.001), 0.999):.1%}" if 0 < fraction < 1 else f"{fraction:.1%}"


def with_spread(mean: float, sd: float | None) -> str:
    """Format a mean fraction with its standard deviation in points, as in "92.0% ± 3.1"."""
    return percent(mean) + ("" if sd is None else f" ± {100 * sd:.1f}")


def p_text(p_value: float) -> str:
    """Format a p-value, rounded up so that it never seems to meet a threshold that it misses."""
    digits = 3 if p_value < 0.1 else 2
    rounded = math.ceil(round(p_value * 10**digits, 9)) / 10**digits
    return "< 0.001" if p_value < 0.001 else f"{rounded:g}"
