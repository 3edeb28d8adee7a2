"""Watching a net think: its answer to an example at each stored iteration."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtcore.problems import Problem
from dtcore.results import Snapshots
from dtsweep.analysis.groups import Group
from dtsweep.report.problems import problem_as_it_was
from dtsweep.words import qualified

MOST_POSITIONS = 500_000
"""Of all the runs' examples together, which bounds the page's size."""
STRING_WIDTH = 32
"""A bit string is folded into lines of this length."""


def viewer_runs(groups: Sequence[Group]) -> tuple[list[dict[str, Any]], list[str]]:
    """A run of each cell, from the best cell down, and the labels of the cells left out."""
    runs, left_out, positions = [], [], 0
    for group in sorted((each for each in groups if each.measured), key=lambda each: -each.mean):
        problem = group.measured[0].snapshots and problem_as_it_was(group.cell)
        if problem and positions < MOST_POSITIONS:
            runs.append(_run(group, problem))
            positions += sum(each["positions"] for each in runs[-1]["examples"])
        else:
            left_out.append(group.label)
    return runs, left_out


def _run(group: Group, problem: Problem) -> dict[str, Any]:
    """Its first seed that gets an example wrong, or else its first."""
    name = group.evaluation.name
    tested = [trial for trial in group.trials if name in trial.measured]
    trial = next((each for each in tested if each.measured[name].misses), tested[0])
    measured = trial.measured[name]
    numbers = dict.fromkeys([measured.first_example, *(number for number, _ in measured.misses)])
    shown = zip(numbers, filter(None, (measured.snapshots, measured.miss_snapshots)), strict=False)
    examples = [_example(each, problem) | {"number": number} for number, each in shown]
    if all(each.accuracy[-1] == 1 for each in group.measured):
        note = "Every seed of this cell gets every example right."
    elif not measured.misses:
        note = "No wrong example was stored with this test."
    else:
        note = "" if len(examples) > 1 else "It gets no other example wrong."
    return {"label": qualified(group.sweep, trial.label), "examples": examples, "note": note}


def _example(snapshots: Snapshots, problem: Problem) -> dict[str, Any]:
    """Images go row by row, from the top."""
    picture = problem.picture(snapshots.row())
    height, width = picture.colours.shape[:2]
    rows = slice(None, None, -1 if picture.upwards else 1)
    inputs, target = problem.encode(snapshots.row()[None])
    is_bits = (
        not problem.vocabulary and inputs.shape[1] == height == 1 and len(np.unique(inputs)) <= 2
    )
    answers = snapshots.answers((height, width))[:, rows]
    targets = target.reshape(height, width)[rows]
    named = problem.classes > 2 or bool(problem.vocabulary)
    scored = snapshots.scored((height, width))[rows]
    shown = np.unique([*answers.ravel(), *targets.ravel().clip(0)]).tolist() if named else []
    return {
        "width": min(width, STRING_WIDTH // (1 + named)) if height == 1 else width,
        "positions": height * width,
        "colours": _text(picture.colours[rows]),
        "bits": _text(np.packbits(inputs > 0)) if is_bits else None,
        "glyphs": np.reshape(picture.glyphs, (height, -1))[rows].ravel().tolist(),
        "overlay": height > 1,
        "symbols": {number: problem.symbol(number) for number in shown} if named else None,
        "target": np.where(scored, targets.astype(int), -1).ravel().tolist()
        if named
        else _text(np.packbits(targets > 0)),
        "iterations": snapshots.iterations,
        "answers": [
            each.ravel().tolist() if named else _text(np.packbits(each)) for each in answers
        ],
    }


def _text(array: NDArray[np.uint8]) -> str:
    return base64.b64encode(array.tobytes()).decode()
