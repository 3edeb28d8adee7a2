"""Trying a user's classes on two examples, to find their mistakes before anything trains."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from dtcore.config import Mistake, Settings
from dtcore.methods import method_of
from dtcore.plugins.classes import PluginError, explained, is_plugin
from dtcore.problems import GeneratedProblem, problem_of


def class_mistakes(settings: Settings) -> Iterator[Mistake]:
    if not settings.code:
        return
    # A grid over the rate, say, is tried once.
    tried = replace(settings, lr=1, weight_decay=0, alpha=0, tau=0, epochs=1, max_iters=1)
    if mistake := _first_mistake(tried):
        yield mistake


@lru_cache(maxsize=1024)
def _first_mistake(settings: Settings) -> Mistake | None:
    for name, attempt in (("problem", _try_problem), ("model", _try_model)):
        try:
            if is_plugin(settings.value(name)):
                attempt(settings)
        except Exception as error:
            cause = str(error) if isinstance(error, PluginError) else explained(error)
            return name, f"names {settings.value(name)}, which cannot be used. {cause}"
    return None


def _try_problem(settings: Settings) -> None:
    problem = problem_of(settings)
    assert isinstance(problem, GeneratedProblem)
    if problem.refuse_size(settings.train_data):
        return
    rows, again = (problem.generate(settings.train_data, 2, np.random.PCG64(0)) for _ in range(2))
    _expect("the rows of `generate`", rows, np.uint8, (2, *rows.shape[1:]))
    if not np.array_equal(rows, again):
        raise PluginError("`generate` must draw from its stream alone, so that runs repeat.")
    inputs, targets = problem.encode(rows)
    if problem.dimensions not in (1, 2) or targets.ndim != 1 + problem.dimensions:
        raise PluginError("`dimensions` must be 1 or 2, and the targets have that many axes.")
    _expect("the inputs of `encode`", inputs, np.float32, (2, problem.channels, *targets.shape[1:]))
    _expect("the targets of `encode`", targets, np.uint8, (2, *targets.shape[1:]))
    if targets.max() >= problem.classes:
        raise PluginError(f"A target is {targets.max()}, but `classes` is {problem.classes}.")


def _expect(what: str, array: object, kind: type, shape: tuple[int, ...]) -> None:
    if not isinstance(array, np.ndarray):
        raise PluginError(f"Make {what} a numpy array.")
    if (array.dtype, array.shape) != (kind, shape):
        found = f"{array.dtype} {array.shape}"
        raise PluginError(f"For 2 examples, {what} are {found}, not {kind.__name__} {shape}.")


def _try_model(settings: Settings) -> None:
    import torch  # The user's module has loaded it.

    from dtcore.networks import build_network

    network, problem = build_network(settings).eval(), problem_of(settings)
    size = settings.train_data
    if not isinstance(problem, GeneratedProblem) or problem.refuse_size(size):
        return
    inputs, targets = problem.encode(problem.generate(size, 2, np.random.PCG64(0)))
    if inputs.shape[2:] != targets.shape[1:]:
        return  # A sequence, which `dtcore.mistakes` refuses.
    with torch.no_grad():
        state = network.step(*network.start(torch.from_numpy(inputs)), 0)
        logits, wanted = network.read(state), (2, problem.classes, *targets.shape[1:])
        if logits.shape != wanted:
            raise PluginError(f"For 2 examples, `read` gives {(*logits.shape,)}, not {wanted}.")
        if method_of(settings).halts and network.features(state, None).shape != (2, settings.width):
            raise PluginError("Under ACT, `features` must give `width` numbers an example.")
