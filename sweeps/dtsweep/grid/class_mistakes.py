"""Trying a user's classes on two examples, to find their mistakes before anything trains."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from dtcore.config import SETTING_FIELDS, Mistake, Settings
from dtcore.data import Examples, Splits
from dtcore.lazy import torch
from dtcore.methods import method_of
from dtcore.mistakes import mistakes, size_refusal
from dtcore.plugins.classes import PluginError, explained, is_plugin
from dtcore.problems import GeneratedProblem, problem_of
from dtcore.problems.chess import ROW_BYTES

LARGEST_TRIED_STATE = 2**22
UNTRIED = ("train_mix", "curriculum", "val_data", "val_iterations", "init_from")


def class_mistakes(settings: Settings) -> Iterator[Mistake]:
    if settings.code and (mistake := _first_mistake(_simplified(settings))):
        yield mistake


def size_mistake(settings: Settings, size: int) -> str | None:
    """Why the run cannot be tested on this size, if it cannot."""
    if settings.code:
        return _mistake_at(_simplified(settings), size)
    return size_refusal(settings, size)


def own_parameters(settings: Settings) -> int | None:
    """How many its net has, if that takes the user's code to tell."""
    return _parameters(_simplified(settings, settings.max_iters)) if settings.code else None


@lru_cache(maxsize=1024)
def _parameters(settings: Settings) -> int:
    if not is_plugin(settings.model):
        return method_of(settings).parameters()
    from dtcore.networks import build_network

    return sum(weight.numel() for weight in build_network(settings).parameters())


def weights_misfit(settings: Settings, checkpoint: Path) -> str | None:
    from dtcore.checkpoint import Checkpoint, CheckpointError
    from dtcore.networks import build_network

    try:
        build_network(settings).take_over(Checkpoint.load(checkpoint).best)
    except (CheckpointError, RuntimeError) as error:
        return str(error).split("\n\t")[:2][-1].strip()
    return None


def _simplified(settings: Settings, max_iters: int = 2) -> Settings:
    """So that a grid over the rate, say, is tried once."""
    plain: dict[str, Any] = {
        "lr": 1e-3,
        "weight_decay": 0,
        "tau": 0,
        "epochs": 1,
        "ponder_target": None,
    }
    plain |= {name: SETTING_FIELDS[name].default for name in UNTRIED}
    return replace(settings, max_iters=max_iters, alpha=0.5 * (settings.alpha > 0), **plain)


@lru_cache(maxsize=1024)
def _first_mistake(settings: Settings) -> Mistake | None:
    users_net = "model" if is_plugin(settings.model) else "problem"
    for name, attempt in (("problem", _try_problem), (users_net, _try_training)):
        try:
            if is_plugin(settings.value(name)):
                attempt(settings)
        except Exception as error:
            return name, f"names {settings.value(name)}, which cannot be used. {_cause(error)}"
    return None


@lru_cache(maxsize=1024)
def _mistake_at(settings: Settings, size: int) -> str | None:
    try:
        if not (refusal := size_refusal(settings, size)):
            _try_problem(replace(settings, train_data=size))
            _try_a_step(settings, _two_examples(settings, size))
    except Exception as error:
        return f"the spec's own classes fail on that size. {_cause(error)}"
    return refusal


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, PluginError) else explained(error)


def _try_problem(settings: Settings) -> None:
    problem = problem_of(settings)
    if not (is_plugin(settings.problem) and isinstance(problem, GeneratedProblem)):
        return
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


def _two_examples(settings: Settings, size: int) -> Examples | None:
    """None where they would be too slow to try. Chess, which is stored, gets empty boards."""
    problem = problem_of(settings)
    if problem.positions(size) * settings.width > LARGEST_TRIED_STATE:
        return None
    if isinstance(problem, GeneratedProblem):
        return Examples.whole(problem, problem.generate(size, 2, np.random.PCG64(0)))
    return Examples.whole(problem, np.zeros((2, ROW_BYTES), dtype=np.uint8))


def _try_a_step(settings: Settings, examples: Examples | None) -> None:
    if examples is None or not is_plugin(settings.model):
        return
    from dtcore.networks import build_network  # The user's module has loaded torch.

    network, (inputs, targets) = build_network(settings).eval(), examples.encode()
    with torch.no_grad():
        first, context = network.start(torch.from_numpy(inputs))
        state = network.step(first, context, 0)
        if not all(isinstance(each, torch.Tensor) for each in (first, context, state)):
            raise PluginError("The state and the context must each be one tensor.")
        logits, wanted = network.read(state), (2, examples.problem.classes, *targets.shape[1:])
        if logits.shape != wanted:
            raise PluginError(f"For 2 examples, `read` gives {(*logits.shape,)}, not {wanted}.")
        if method_of(settings).halts and network.features(state, None).shape != (2, settings.width):
            raise PluginError("Under ACT, `features` must give `width` numbers an example.")


def _try_training(settings: Settings) -> None:
    """Train and validate on two examples. With `recompute`, that must change no bit."""
    from dtcore.networks import build_network
    from dtcore.train import train_epochs

    build_network(settings)
    if next(mistakes(settings), None):  # They are reported in their own words.
        return
    if (examples := _two_examples(settings, settings.train_data)) is None:
        return
    _try_a_step(settings, examples)
    small = replace(settings, batch_size=min(2, settings.batch_size), fresh_examples=False)
    with warnings.catch_warnings(action="ignore"):
        weights = [
            next(
                train_epochs(replace(small, recompute=each), Splits(examples, examples), "cpu")
            ).last
            for each in {False, settings.recompute}
        ]
    if not all(weights[0][name].allclose(each, 0, 0, True) for name, each in weights[-1].items()):
        cause = "With `recompute`, it learns other weights."
        raise PluginError(f"{cause} Keep what `step` changes in buffers, or turn that off.")
