"""Generates again the examples that a run with `fresh_examples` trained on, without its net.

The examples and the method's random choices come from one generator. A built-in method takes a
known count of numbers from it after each batch, so those can be skipped.
"""

import inspect
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from dtcore.config import Settings
from dtcore.config.parts import method_of
from dtcore.data import Examples, epoch_stream, sizes_in_epoch
from dtcore.plugins.classes import PluginError, is_built_in
from dtcore.problems import GeneratedProblem, SequenceProblem, problem_of

HARMLESS_OVERRIDES = ("extra_terms", "is_finished", "answers")
"""These functions of a method get a batch, but never the generator of the training examples."""


def regenerate(settings: Settings) -> Iterator[Examples]:
    """Generate again the examples that the run trained on, by epoch and size.

    Unless `can_regenerate_exactly`, they are only as many as the run's, and of the same kind.
    """
    problem = problem_of(settings)
    assert isinstance(problem, GeneratedProblem)
    skipped = {size: _method_draws(settings, size) for size in settings.train_sizes}
    for epoch in range(settings.epochs):
        stream, by_size = epoch_stream(settings, epoch), defaultdict(list)
        for size in sizes_in_epoch(settings, epoch):
            by_size[size].append(problem.generate(size, settings.batch_size, stream))
            stream.random_raw(skipped[size])
        for batches in by_size.values():
            yield Examples.whole(problem, np.concatenate(batches))


def can_regenerate_exactly(settings: Settings) -> bool:
    """Return False if a user's method overrides a function that could draw from the generator."""
    if not settings.method:
        return True
    try:
        method = method_of(settings)
    except PluginError:
        return False
    built_in = next(filter(is_built_in, method.__mro__))
    return all(
        getattr(method, name) is function
        for name, function in inspect.getmembers(built_in, inspect.isfunction)
        if "batch" in inspect.signature(function).parameters and name not in HARMLESS_OVERRIDES
    )


def _method_draws(settings: Settings, size: int) -> int:
    """A built-in method draws 2 numbers for the unroll, and 1 for each halt that it samples."""
    if settings.halting == "ponder" or (settings.halting == "act" and settings.sampled_halting):
        problem = problem_of(settings)
        tokens = problem.positions(size) if isinstance(problem, SequenceProblem) else 1
        return 2 + settings.batch_size * tokens
    return 2
