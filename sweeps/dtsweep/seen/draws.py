"""Drawing again the examples that a run with `fresh_examples` was trained on."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from dtcore.config import Settings
from dtcore.data import Examples, epoch_stream, sizes_in_epoch
from dtcore.methods import method_of
from dtcore.problems import GeneratedProblem, problem_of


def drawn_examples(settings: Settings) -> Iterator[Examples]:
    """Those of each epoch and size.

    The method draws from the same stream between the batches. Where it is a user's, these may
    therefore be other examples than the run's, though as many and of the same kind.
    """
    problem, method = problem_of(settings), method_of(settings)
    assert isinstance(problem, GeneratedProblem)
    between = {size: method.draws_in_an_update(size) for size in settings.train_sizes}
    for epoch in range(settings.epochs):
        stream, by_size = epoch_stream(settings, epoch), defaultdict(list)
        for size in sizes_in_epoch(settings, epoch):
            by_size[size].append(problem.generate(size, settings.batch_size, stream))
            stream.random_raw(between[size])
        yield from (Examples.whole(problem, np.concatenate(each)) for each in by_size.values())
