"""Cutting a test's result at an earlier iteration, and telling whether it had converged."""

from bisect import bisect_right
from dataclasses import replace

from dtcore.results.convergence import last_quarter_begins
from dtsweep.store.measurements import EvaluationResult

LEAST_CHANGE = 0.01


def shortened(result: EvaluationResult, length: int) -> EvaluationResult:
    """Return the result as if its test had ended after `length` iterations."""
    end = max(1, bisect_right(result.iterations, length))
    if end == len(result.accuracy):
        return result
    return replace(
        result,
        accuracy=result.accuracy[:end],
        position_accuracy=result.position_accuracy[:end],
        steps=result.steps and result.steps[:end],
        bits=result.bits and result.bits[:end],
        only_at=result.only_at and result.only_at[:end],
        changing=None,
        misses=(),
        example_scores="",
    )


def was_changing(result: EvaluationResult) -> bool:
    """Whether the test had not converged. A shortened or imported one is judged by its curves."""
    if result.changing is not None:
        return result.changing
    earlier = max(0, bisect_right(result.iterations, last_quarter_begins(result.length)) - 1)
    curves = filter(None, (result.accuracy, result.position_accuracy))
    return any(round(abs(curve[-1] - curve[earlier]), 12) > LEAST_CHANGE for curve in curves)
