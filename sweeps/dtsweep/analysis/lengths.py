"""A result as it stood at an earlier iteration, and whether it was still changing at its last."""

from bisect import bisect_right
from dataclasses import replace

from dtcore.results.convergence import last_quarter_begins
from dtsweep.store.records import EvaluationResult

LEAST_MOVE = 0.01


def shortened(measured: EvaluationResult, length: int) -> EvaluationResult:
    """Its curves up to that iteration."""
    kept = max(1, bisect_right(measured.iterations, length))
    if kept == len(measured.accuracy):
        return measured
    return replace(
        measured,
        accuracy=measured.accuracy[:kept],
        position_accuracy=measured.position_accuracy[:kept],
        steps=measured.steps and measured.steps[:kept],
        bits=measured.bits and measured.bits[:kept],
        only_at=measured.only_at and measured.only_at[:kept],
        changing=None,
        misses=(),
        example_scores="",
    )


def was_changing(measured: EvaluationResult) -> bool:
    """A shortened or imported result has only its mean curves to tell by."""
    if measured.changing is not None:
        return measured.changing
    earlier = max(0, bisect_right(measured.iterations, last_quarter_begins(measured.length)) - 1)
    curves = filter(None, (measured.accuracy, measured.position_accuracy))
    return any(round(abs(curve[-1] - curve[earlier]), 12) > LEAST_MOVE for curve in curves)
