"""Drawing again the examples that a run with `fresh_examples` was trained on."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dtcore.config import Settings
from dtcore.config.parts import method_of
from dtcore.data import Examples, epoch_stream, sizes_in_epoch
from dtcore.plugins.classes import PluginError, all_sources
from dtcore.problems import GeneratedProblem, SequenceProblem, problem_of


def drawn_examples(settings: Settings) -> Iterator[Examples]:
    """Those of each epoch and size.

    The method draws from the same stream between the batches. Unless it `draws_as_ours_do`, these
    may be other examples than the run's, though as many and of the same kind.
    """
    problem = problem_of(settings)
    stand_in = "rnn" if isinstance(problem, SequenceProblem) else "dt"  # The net is never built.
    ours = replace(settings, method=None, model=stand_in)
    method = method_of(ours)(ours)
    assert isinstance(problem, GeneratedProblem)
    between = {size: method.draws_in_an_update(size) for size in settings.train_sizes}
    for epoch in range(settings.epochs):
        stream, by_size = epoch_stream(settings, epoch), defaultdict(list)
        for size in sizes_in_epoch(settings, epoch):
            by_size[size].append(problem.generate(size, settings.batch_size, stream))
            stream.random_raw(between[size])
        yield from (Examples.whole(problem, np.concatenate(each)) for each in by_size.values())


def draws_as_ours_do(settings: Settings) -> bool:
    """A user's method does if its files neither touch a stream nor replace what draws from it."""
    try:
        sources = all_sources([settings.method or ""])
    except PluginError:
        return False
    return not any(re.search(rb"stream|def (loss|unroll|thresholds)\b", s.text) for s in sources)
