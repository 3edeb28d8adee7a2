"""Running a user's code on two examples. Each function raises an error for what is wrong."""

import inspect
import warnings
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import torch

from dtcore.build import build_network, carried_method, check_settings
from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError
from dtcore.config import Settings
from dtcore.data import Examples, Splits
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.kernels import fast_paths
from dtcore.methods import Batch, Loss
from dtcore.networks.states import tensors_of
from dtcore.plugins.classes import PluginError, is_plugin, plugin
from dtcore.problems import (
    Arrays,
    GeneratedProblem,
    Problem,
    SizedProblem,
    problem_of,
)
from dtcore.problems.base import Stream
from dtcore.results.records import EPOCH_COLUMNS
from dtcore.train.loop import train_epochs
from dtsweep.store.catalog import Catalog, DataKey
from dtsweep.user_code.recording.imports import start_afresh

LARGEST_TRIED_STATE = 2**22


def try_problem(settings: Settings, catalog: Catalog) -> None:
    problem, size = problem_of(settings), settings.train_data
    if not (is_plugin(settings.problem) and isinstance(problem, SizedProblem)):
        return
    if problem.refuse_size(size):
        return
    if isinstance(problem, GeneratedProblem):
        rows, again = (problem.generate(size, 2, np.random.PCG64(0)) for _ in range(2))
        _expect("the rows of `generate`", rows, np.uint8, (2, *rows.shape[1:]))
        if not np.array_equal(rows, again):
            raise PluginError("`generate` must draw from its stream alone, so that runs repeat.")
        _check_encoded(problem, "encode", *problem.encode(rows))
    elif examples := two_examples(settings, size, catalog):
        for split in get_args(Stream):
            once, twice = (replace(examples, split=split).encode() for _ in range(2))
            _check_encoded(problem, "transform", *once)
            if not all(map(np.array_equal, once, twice)):
                raise PluginError("`transform` must draw from `random` alone, so that runs repeat.")


def _check_encoded(problem: Problem, by: str, inputs: Any, targets: Any) -> None:
    """Shapes are checked against what the problem says of itself. Each net then checks its own."""
    real = problem.tolerance is not None
    for name, array, whole in (
        ("inputs", inputs, problem.vocabulary),
        ("targets", targets, not real),
    ):
        if not isinstance(array, np.ndarray):
            raise PluginError(f"Make the {name} of `{by}` a numpy array.")
        if whole and array.dtype.kind not in "iu":
            hint = " For real numbers, set `tolerance`." * (name == "targets")
            raise PluginError(f"The {name} of `{by}` are {array.dtype}, not whole numbers.{hint}")
        channels = (problem.channels,) * bool(problem.channels and not whole and name == "inputs")
        _expect(
            f"the {name} of `{by}`",
            array,
            array.dtype.type if whole else np.float32,
            (2, *channels, *array.shape[1 + len(channels) :]),
        )
    if problem.dimensions not in (0, axes := len(problem.positions_in(inputs))):
        raise PluginError(
            f"`dimensions` is {problem.dimensions}, but the inputs' positions have {axes}."
        )
    if problem.vocabulary and not 0 <= inputs.min() <= inputs.max() < problem.vocabulary:
        raise PluginError(
            f"A token is not from 0 to {problem.vocabulary - 1}, as `vocabulary` has it."
        )
    if not real and targets.max() >= problem.classes:
        raise PluginError(f"A target is {targets.max()}, but `classes` is {problem.classes}.")


def _expect(what: str, array: object, kind: type, shape: tuple[int, ...]) -> None:
    if not isinstance(array, np.ndarray):
        raise PluginError(f"Make {what} a numpy array.")
    if (array.dtype, array.shape) != (kind, shape):
        found = f"{array.dtype} {array.shape}"
        raise PluginError(f"For 2 examples, {what} are {found}, not {kind.__name__} {shape}.")


def two_examples(settings: Settings, size: int, catalog: Catalog) -> Examples | None:
    """None where they would be too slow to try."""
    problem = problem_of(settings)
    if problem.positions(size) * settings.width > LARGEST_TRIED_STATE:
        return None
    if isinstance(problem, Arrays):
        keys = (
            DataKey(settings.data_source, Arrays.name, f"{s}-{size}") for s in ("train", "test")
        )
        stored = next((catalog.content(key).rows for key in keys if catalog.find(key)), None)
        return None if stored is None else Examples(problem, stored, np.array([0, len(stored) - 1]))
    return Examples.whole(problem, problem.two_rows(size))


def try_a_step(settings: Settings, examples: Examples | None) -> None:
    if examples is None or not is_plugin(settings.model):
        return
    network, (inputs, targets) = (
        build_network(settings).eval(),
        tensors(examples, torch.device("cpu")),
    )
    with torch.no_grad():
        first, context = network.start(inputs)
        state = network.step(first, context, 0)
        held = [part for each in (first, context, state) for part in tensors_of(each)]
        if not all(isinstance(each, torch.Tensor) for each in held):
            raise PluginError(
                "The state and the context must each be a tensor, or a tuple of them."
            )
        if len(tensors_of(first)) != len(tensors_of(state)):
            raise PluginError("`step` must give a state of as many tensors as `start` does.")
        if any(p.shape[:1] != (2,) for e in (state, context) if isinstance(e, tuple) for p in e):
            raise PluginError("Every tensor in a tuple must have the batch as its first axis.")
        logits, wanted = network.read(state), (2, examples.problem.classes, *targets.shape[1:])
        if examples.problem.tolerance is not None:
            wanted = (2, *[1] * (logits.dim() > targets.dim()), *targets.shape[1:])
        if logits.shape != wanted:
            raise PluginError(f"For 2 examples, `read` gives {(*logits.shape,)}, not {wanted}.")
        if settings.halting != "none" and network.features(state, None).shape != (
            2,
            settings.width,
        ):
            raise PluginError("Under ACT, `features` must give `width` numbers an example.")


def _try_a_loss(settings: Settings, examples: Examples) -> None:
    batch = Batch(*tensors(examples, torch.device("cpu")), np.random.PCG64(0))
    loss = carried_method(network := build_network(settings)).loss(network, batch)
    if not isinstance(loss, Loss) or not isinstance(loss.total, torch.Tensor) or loss.total.dim():
        raise PluginError("`loss` must return Loss(total, terms), whose total is one number.")
    taken = {*EPOCH_COLUMNS, "run_id", "terms"} - (
        {"steps"} if settings.halting != "none" else set()
    )
    for name, term in loss.terms.items():
        if name in taken or not isinstance(name, str):
            raise PluginError(f"Its term {name!r} needs a name that `history` lacks. Rename it.")
        if not isinstance(term, torch.Tensor):
            raise PluginError(f"Make its term {name!r} a tensor.")


def try_training(settings: Settings, catalog: Catalog) -> None:
    """Train on two examples. To save and resume, or to `recompute`, must change no bit."""
    check_settings(settings)
    if (examples := two_examples(settings, settings.train_data, catalog)) is None:
        return
    try_a_step(settings, examples)
    if settings.method:
        _try_a_loss(settings, examples)
    plain = replace(settings, recompute=False)
    start_afresh()
    whole = _epochs(plain, examples)
    first, last = whole[0], whole[-1]
    try:
        saved = Checkpoint.from_bytes(first.as_bytes(), "")
    except CheckpointError:
        raise PluginError("Its state cannot be saved. Keep only tensors and numbers.") from None
    if not _agree(last, [saved, *_epochs(plain, examples, saved)][-1]):
        cause = "Stopped and resumed, it learns other weights, so it has state that is not saved."
        raise PluginError(f"{cause} Keep that in attributes of `self`, and use no unseeded draws.")
    start_afresh()
    if not _agree(last, _epochs(plain, examples)[-1]):
        cause = "Trained twice with one seed, it learns other weights."
        raise PluginError(f"{cause} Draw from the global generators, or seed your own.")
    if settings.recompute and not _agree(first, _epochs(settings, examples)[0]):
        cause = "With `recompute`, it learns other weights."
        raise PluginError(f"{cause} Keep what `step` changes in buffers, or turn that off.")


def first_losses(settings: Settings, catalog: Catalog) -> tuple[float | None, ...]:
    """Those of three epochs on two examples. Stored runs have them, so they must not change."""
    if not (examples := two_examples(settings, settings.train_data, catalog)):
        build_network(settings)
        return ()
    with fast_paths.without(*fast_paths.ALL):
        trained = _epochs(replace(settings, precision="float32"), examples)[-1]
    return tuple(epoch.loss for epoch in trained.history)


def _epochs(
    settings: Settings, examples: Examples, resume: Checkpoint | None = None
) -> list[Checkpoint]:
    small = replace(
        settings, batch_size=min(2, settings.batch_size), fresh_examples=False, epochs=3
    )
    twice = examples[np.array([0, 1, 1, 0])]
    with warnings.catch_warnings(action="ignore"):
        return [*train_epochs(small, Splits(twice, examples), "cpu", resume)]


def _agree(one: Checkpoint, other: Checkpoint) -> bool:
    pairs = zip(one.last.values(), other.last.values(), strict=True)
    return all(own.allclose(its, 0, 0, True) for own, its in pairs)


def try_metric(settings: Settings, name: str, catalog: Catalog) -> None:
    if not inspect.isfunction(metric := plugin(name).kind):
        raise PluginError("A metric is a function of logits, targets and inputs.")
    if examples := two_examples(settings, settings.train_data, catalog):
        evaluate(build_network(settings), settings, examples, 1, metrics=[metric])
