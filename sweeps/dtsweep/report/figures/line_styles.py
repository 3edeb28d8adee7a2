"""The colours and dashes of lines. Matplotlib is imported late, as not every command draws."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from dtsweep.report.figures.plots import Plot

# All but the brown and the violet are Okabe and Ito's. The last three resemble the first two.
COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#8C6D31", "#56B4E9", "#E69F00", "#8A63D2")
DASHES = ((), (6, 2), (5, 1.5, 1, 1.5), (2.5, 1.5), (7, 1.5, 1, 1.5, 1, 1.5))
"""In widths of the line. Dots are reserved for a mean that was not measured for every seed."""
GREY = "#5b6575"
MOST_LABELS = 12
"""A chart with more has thin lines, hides its seeds, and does not name every line."""
ALIKE = 40
"""Thin lines whose colours are nearer than this in CIELAB need different dashes."""

Key = TypeVar("Key")


class LineStyle(NamedTuple):
    """A line's colour and dashes, and what each of the two stands for in a legend."""

    colour: str
    dashes: tuple[float, ...] = ()
    colour_name: str = ""
    dash_name: str = ""


def styles_for(plots: Sequence[Plot], known: Mapping[str, LineStyle]) -> dict[str, LineStyle]:
    """Give each label its known style, or its arm's colour, or else a colour that is not in use."""
    arm_of = {series.label: series.arm for plot in plots for series in plot.series}
    known = {"": LineStyle(GREY), **known}
    styles = {label: known[label] for label in arm_of if label in known}
    for arm in {arm for arm in arm_of.values() if arm and arm in known}:
        labels = [label for label in arm_of if arm_of[label] == arm]
        if len(labels) <= len(DASHES):
            for label, dashes in zip(labels, DASHES, strict=False):
                styles[label] = LineStyle(known[arm].colour, dashes)
    used_here = {style.colour for style in styles.values()}
    used_elsewhere = {style.colour for style in known.values()}
    free = sorted((c for c in COLOURS if c not in used_here), key=used_elsewhere.__contains__)
    colours = colours_for([label for label in arm_of if label not in styles], free)
    return told_apart({label: styles.get(label) or LineStyle(colours[label]) for label in arm_of})


def told_apart(styles: Mapping[Key, LineStyle]) -> dict[Key, LineStyle]:
    """Among a few lines, give other dashes to each that looks like an earlier one."""
    if len(styles) > MOST_LABELS:
        return dict(styles)
    done: dict[Key, LineStyle] = {}
    for key, style in styles.items():
        colours = (style.colour, *COLOURS)
        options = (
            style._replace(colour=c, dashes=d) for c in colours for d in (style.dashes, *DASHES)
        )
        done[key] = next(
            new for new in options if not any(look_alike(new, old) for old in done.values())
        )
    return done


def few_styles() -> list[LineStyle]:
    """Return the styles of a few cells that are chosen from many, whose own colours lie close."""
    in_turn = {n: LineStyle(COLOURS[n % len(COLOURS)]) for n in range(MOST_LABELS)}
    return list(told_apart(in_turn).values())


def look_alike(one: LineStyle, other: LineStyle) -> bool:
    return one.dashes == other.dashes and math.dist(_lab(one.colour), _lab(other.colour)) < ALIKE


@cache
def _lab(colour: str) -> tuple[float, float, float]:
    """Convert `#rrggbb` to CIELAB, in which distances are roughly those that the eye sees."""
    linear = (np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255) ** 2.2
    to_xyz = [[0.4340, 0.3762, 0.1898], [0.2126, 0.7152, 0.0722], [0.0178, 0.1095, 0.8727]]
    x, y, z = np.cbrt(to_xyz @ linear)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def colours_for(keys: Sequence[Key], free: Sequence[str] = COLOURS) -> dict[Key, str]:
    """Give each key a colour. Very many run from purple to green, which suits a grid."""
    if len(keys) <= len(COLOURS):
        return dict(zip(keys, free if len(keys) <= len(free) else COLOURS, strict=False))
    from matplotlib import colormaps, colors

    shades = colormaps["viridis"](np.linspace(0.15, 0.88, len(keys)))
    return dict(zip(keys, map(colors.to_hex, shades), strict=True))


def shades_of(colour: str, count: int) -> list[str]:
    """Return shades from lighter to darker."""
    if count == 1:
        return [colour]
    from matplotlib.colors import to_hex, to_rgb

    rgb = np.array(to_rgb(colour))
    shifts = np.linspace(0.45, -0.35, count)  # Towards white if positive, and else towards black.
    return [to_hex(tuple(rgb + shift * (1 - rgb if shift > 0 else rgb))) for shift in shifts]
