"""Watching a net think: its answer to an example at each stored iteration."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtcore.problems import Problem
from dtcore.results.records import Snapshots
from dtsweep.analysis.groups import Group
from dtsweep.analysis.ranking import best_first
from dtsweep.report.problems import problem_if_unchanged
from dtsweep.store.measurements import EvaluationResult
from dtsweep.text.words import with_sweep_name

MOST_POSITIONS = 500_000
"""The limit for all the runs' examples together, which bounds the page's size."""
STRING_WIDTH = 32
"""A bit string is folded into lines of this length."""


def viewer_runs(panels: Mapping[str, Sequence[Group]]) -> tuple[list[dict[str, Any]], list[str]]:
    """Return a run of each cell on its first drawable test, and the labels of cells left out.

    The best cell of every arm is shown, and others as far as there is room.
    """
    ranked = (g for groups in panels.values() for g in best_first(groups) if g.measured)
    shown: dict[str, Group] = {}
    for group in ranked:
        if group.label not in shown or not shown[group.label].measured[0].snapshots:
            shown[group.label] = group
    runs, left_out, positions, arms = [], [], 0, set()
    for group in shown.values():
        problem = group.measured[0].snapshots and problem_if_unchanged(group.cell)
        if problem and (positions < MOST_POSITIONS or group.arm_label not in arms):
            runs.append(_run(group, problem))
            positions += sum(example["positions"] for example in runs[-1]["examples"])
            arms.add(group.arm_label)
        else:
            left_out.append(group.label)
    return runs, left_out


def _run(group: Group, problem: Problem) -> dict[str, Any]:
    """Show the first seed that has a right example and a wrong one, or else the first seed."""
    name = group.evaluation.name
    tested = [trial for trial in group.trials if name in trial.measured]
    trial = next((trial for trial in tested if _has_both(trial.measured[name])), tested[0])
    measured = trial.measured[name]
    later = (
        [measured.second_example] if measured.second_example else [n for n, _ in measured.misses]
    )
    numbers = dict.fromkeys([measured.first_example, *later])
    shown = zip(numbers, filter(None, (measured.snapshots, measured.miss_snapshots)), strict=False)
    wrong = dict(measured.misses)
    examples = [_example(frames, problem, n not in wrong) | {"number": n} for n, frames in shown]
    if all(final == 1 for final in group.finals.values()):
        note = "Every seed of this cell gets every example right."
    elif measured.accuracy[-1] in (0, 1):
        note = f"This seed gets {'every' if measured.accuracy[-1] else 'no'} example right."
    elif not _has_both(measured):
        missing = "right" if measured.first_example in wrong else "wrong"
        note = f"No {missing} example was stored with this test."
    else:
        note = ""
    return {
        "label": with_sweep_name(group.sweep, trial.label),
        "examples": examples,
        "note": f"The test is {name}. {note}",
    }


def _has_both(result: EvaluationResult) -> bool:
    first_is_right = result.first_example not in dict(result.misses)
    return bool(result.second_example or (result.miss_snapshots and first_is_right))


def _example(snapshots: Snapshots, problem: Problem, ends_right: bool) -> dict[str, Any]:
    """Images go row by row, from the top. If the net ends right, its answer is the target."""
    picture = problem.picture(snapshots.row())
    height, width = picture.colours.shape[:2]
    rows = slice(None, None, -1 if picture.upwards else 1)
    inputs, target = problem.encode(snapshots.row()[None])
    is_bits = (
        not problem.vocabulary and inputs.shape[1] == height == 1 and len(np.unique(inputs)) <= 2
    )
    answers = snapshots.answers((height, width))[:, rows]
    targets = target.reshape(height, width)[rows]
    targets = answers[-1] if ends_right else targets
    example = {
        "width": min(width, STRING_WIDTH) if height == 1 else width,
        "positions": height * width,
        "colours": _base64(picture.colours[rows]),
        "bits": _base64(np.packbits(inputs > 0)) if is_bits else None,
        "glyphs": np.reshape(picture.glyphs, (height, -1))[rows].ravel().tolist(),
        "overlay": height > 1,
        "iterations": snapshots.iterations,
        "right_at": snapshots.right_at,
    }
    if problem.classes <= 2 and not problem.vocabulary:
        frames = [_base64(np.packbits(answer)) for answer in answers]
        return example | {"target": _base64(np.packbits(targets > 0)), "answers": frames}
    scored = snapshots.scored((height, width))[rows]
    classes = np.unique([*answers.ravel(), *targets.ravel().clip(0)]).tolist()
    return example | {
        "width": min(width, STRING_WIDTH // 2) if height == 1 else width,
        "symbols": {number: problem.symbol(number) for number in classes},
        "target": np.where(scored, targets.astype(int), -1).ravel().tolist(),
        "answers": [answer.ravel().tolist() for answer in answers],
    }


def _base64(array: NDArray[np.uint8]) -> str:
    return base64.b64encode(array.tobytes()).decode()
