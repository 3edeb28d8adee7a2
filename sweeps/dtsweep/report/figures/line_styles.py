"""The colours and dashes of lines. A command that draws nothing does not load matplotlib."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#D55E00", "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#8A63D2", "#8C6D31")
DASHES = ((), (6, 2), (5, 1.5, 1, 1.5), (2.5, 1.5), (7, 1.5, 1, 1.5, 1, 1.5))
"""In widths of the line. Dots are kept for a mean that was not measured for every seed."""
GREY = "#5b6575"

Key = TypeVar("Key")


class LineStyle(str):
    """A line's colour, with its dashes, and what each of the two stands for."""

    dash: int
    keys: tuple[str, str]

    def __new__(cls, colour: str, dash: int = 0, keys: tuple[str, str] = ("", "")) -> "LineStyle":
        ink = super().__new__(cls, colour)
        ink.dash, ink.keys = dash, keys
        return ink


def dashes_of(colour: str) -> Any:
    dashes = DASHES[getattr(colour, "dash", 0)]
    return (0, dashes) if dashes else "-"


def colours_for(labels: Sequence[Key]) -> dict[Key, str]:
    """A colour for each label. Very many run from purple to green, which suits a grid."""
    if len(labels) <= len(COLOURS):
        return dict(zip(labels, COLOURS, strict=False))
    from matplotlib import colormaps, colors

    shades = colormaps["viridis"](np.linspace(0.15, 0.88, len(labels)))
    return dict(zip(labels, map(colors.to_hex, shades), strict=True))


def shades_of(hue: str, count: int) -> list[str]:
    """From lighter to darker."""
    if count == 1:
        return [hue]
    from matplotlib.colors import to_hex, to_rgb

    base = np.array(to_rgb(hue))
    shifts = np.linspace(0.45, -0.35, count)
    return [to_hex(tuple(base + abs(by) * ((by > 0) - base))) for by in shifts]
