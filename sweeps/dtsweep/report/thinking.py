"""Watching a net think: one example, and its answer at each stored iteration."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtsweep.analysis.groups import Group
from dtsweep.report.problems import problem_as_it_was
from dtsweep.words import qualified

MOST_RUNS = 8
STRING_WIDTH = 32
"""A bit string is folded into lines of this length."""


def viewer_runs(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """The first seed of each of the best cells. Images go row by row, from the top."""
    shown = [group for group in groups if group.measured and group.measured[0].snapshots]
    shown = [group for group in shown if problem_as_it_was(group.cell)]
    return [
        _viewer_run(group) for group in sorted(shown, key=lambda group: -group.mean)[:MOST_RUNS]
    ]


def _viewer_run(group: Group) -> dict[str, Any]:
    snapshots, problem = group.measured[0].snapshots, problem_as_it_was(group.cell)
    assert snapshots is not None
    assert problem is not None
    picture = problem.picture(snapshots.row())
    height, width = picture.colours.shape[:2]
    rows = slice(None, None, -1 if picture.upwards else 1)
    target = problem.encode(snapshots.row()[None])[1].reshape(height, width)
    trial = next(each for each in group.trials if each.seed in group.finals)
    return {
        "label": qualified(group.sweep, trial.label),
        "width": min(width, STRING_WIDTH) if height == 1 else width,
        "positions": height * width,
        "colours": _text(picture.colours[rows]),
        "glyphs": np.reshape(picture.glyphs, (height, -1))[rows].ravel().tolist(),
        "overlay": height > 1,
        "target": _text(np.packbits(target[rows])),
        "iterations": snapshots.iterations,
        "answers": [_text(np.packbits(each[rows])) for each in snapshots.answers((height, width))],
    }


def _text(array: NDArray[np.uint8]) -> str:
    return base64.b64encode(array.tobytes()).decode()
