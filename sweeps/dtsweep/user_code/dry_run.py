"""Running a user's code on two examples. Each `try_` function raises an error for a mistake."""

import inspect
import warnings
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import torch

from dtcore.build import attached_method, build_network, check_settings
from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError
from dtcore.config import Settings
from dtcore.config.evaluation import Restarts
from dtcore.data import Examples, Splits
from dtcore.devices import fast_paths
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.methods import Batch, Loss
from dtcore.networks import Network
from dtcore.networks.state_dicts import tensors_in
from dtcore.networks.states import tensors_of
from dtcore.plugins.classes import PluginError, is_plugin, plugin
from dtcore.problems import Arrays, GeneratedProblem, Problem, SizedProblem, problem_of
from dtcore.problems.base import Stream
from dtcore.results.records import EPOCH_COLUMNS
from dtcore.train.loop import train_epochs
from dtsweep.store.catalog import Catalog, DataKey
from dtsweep.user_code.recording.imports import reset_user_modules

LARGEST_TRIED_STATE = 2**22
CPU = torch.device("cpu")
Use = Literal["metric", "score"]


def try_problem(settings: Settings, catalog: Catalog) -> None:
    problem, size = problem_of(settings), settings.train_data
    if not (is_plugin(settings.problem) and isinstance(problem, SizedProblem)):
        return
    if problem.refuse_size(size):
        return
    if isinstance(problem, GeneratedProblem):
        rows, again = (problem.generate(size, 2, np.random.PCG64(0)) for _ in range(2))
        _check_array("the rows of `generate`", rows, np.uint8, (2,))
        if not np.array_equal(rows, again):
            raise PluginError("`generate` must draw from its stream alone, so that runs repeat.")
        _check_encoded(problem, "encode", *problem.encode(rows))
    elif examples := two_examples(settings, size, catalog):
        for split in get_args(Stream):
            once, twice = (replace(examples, split=split).encode() for _ in range(2))
            _check_encoded(problem, "transform", *once)
            if not all(map(np.array_equal, once, twice)):
                raise PluginError("`transform` must draw from `random` alone, so that runs repeat.")


def _check_encoded(problem: Problem, method: str, inputs: Any, targets: Any) -> None:
    """Check a batch against the problem's attributes. Each net checks its further needs itself."""
    real_targets = problem.tolerance is not None
    what = f"the inputs of `{method}`"
    if problem.vocabulary:
        _check_array(what, inputs, int, (2,))
    else:
        _check_array(what, inputs, np.float32, (2, problem.channels) if problem.channels else (2,))
    hint = " For real numbers, set `tolerance`."
    what = f"the targets of `{method}`"
    _check_array(what, targets, np.float32 if real_targets else int, (2,), hint)
    if problem.dimensions not in (0, axes := len(problem.positions_in(inputs))):
        cause = f"the inputs' positions have {axes}"
        raise PluginError(f"`dimensions` is {problem.dimensions}, but {cause}.")
    if problem.vocabulary and not 0 <= inputs.min() <= inputs.max() < problem.vocabulary:
        raise PluginError(f"A token is not from 0 to {problem.vocabulary - 1}. See `vocabulary`.")
    if not real_targets and targets.max() >= problem.classes:
        raise PluginError(f"A target is {targets.max()}, but `classes` is {problem.classes}.")


def _check_array(what: str, array: Any, dtype: type, axes: tuple[int, ...], hint: str = "") -> None:
    """Check an array's type and its first axes. `int` allows any type of whole numbers."""
    if not isinstance(array, np.ndarray):
        raise PluginError(f"Make {what} a numpy array.")
    if dtype is int:
        if array.dtype.kind not in "iu":
            raise PluginError(f"Make {what} whole numbers, not {array.dtype}.{hint}")
        dtype = array.dtype.type
    shape = (*axes, *array.shape[len(axes) :])
    if (array.dtype, array.shape) != (dtype, shape):
        actual = f"{array.dtype} {array.shape}"
        raise PluginError(f"For 2 examples, {what} are {actual}, not {dtype.__name__} {shape}.")


def two_examples(settings: Settings, size: int, catalog: Catalog) -> Examples | None:
    """Return two examples of this size, or None if there are none or they would be too slow."""
    problem = problem_of(settings)
    if problem.positions(size) * settings.width > LARGEST_TRIED_STATE:
        return None
    if not isinstance(problem, Arrays):
        return Examples.whole(problem, problem.two_rows(size))
    for split in ("train", "test"):
        if catalog.find(key := DataKey(settings.data_source, Arrays.name, f"{split}-{size}")):
            rows = catalog.content(key).rows
            return Examples(problem, rows, np.array([0, len(rows) - 1]))
    return None


@torch.no_grad()
def _check_step(network: Network, settings: Settings, examples: Examples) -> None:
    inputs, targets = tensors(examples, CPU)
    first, context = network.start(inputs)
    state = network.step(first, context, 0)
    members = (*tensors_of(first), *tensors_of(context), *tensors_of(state))
    if not all(isinstance(member, torch.Tensor) for member in members):
        raise PluginError("The state and the context must each be a tensor, or a tuple of them.")
    if len(tensors_of(first)) != len(tensors_of(state)):
        raise PluginError("`step` must give a state of as many tensors as `start` does.")
    for value in (state, context):
        if isinstance(value, tuple) and any(tensor.shape[:1] != (2,) for tensor in value):
            raise PluginError("Every tensor in a tuple must have the batch as its first axis.")
    logits = network.read(state)
    if examples.problem.tolerance is None:
        expected = (2, examples.problem.classes, *targets.shape[1:])
    else:
        expected = (2, 1, *targets.shape[1:]) if logits.dim() > targets.dim() else (*targets.shape,)
    if logits.shape != expected:
        raise PluginError(f"For 2 examples, `read` gives {(*logits.shape,)}, not {expected}.")
    if settings.halting != "none" and network.features(state, None).shape != (2, settings.width):
        raise PluginError("With halting, `features` must give `width` numbers an example.")


def try_a_step(settings: Settings, examples: Examples | None) -> None:
    if examples is not None and is_plugin(settings.model):
        _check_step(build_network(settings).eval(), settings, examples)


def _try_a_loss(settings: Settings, examples: Examples) -> None:
    batch = Batch(*tensors(examples, CPU), np.random.PCG64(0))
    network = build_network(settings)
    loss = attached_method(network).loss(network, batch)
    if not isinstance(loss, Loss) or not isinstance(loss.total, torch.Tensor) or loss.total.dim():
        raise PluginError("`loss` must return Loss(total, terms), whose total is one number.")
    columns = {*EPOCH_COLUMNS, "run_id", "terms"}
    if settings.halting != "none":
        columns.discard("steps")  # A method that halts fills this column through a term.
    for name, term in loss.terms.items():
        cause = f"The loss term {name!r}"
        if not isinstance(name, str):
            raise PluginError(f"{cause} must be named by a string.")
        if name in columns:
            raise PluginError(f"{cause} has the name of a built-in column. Rename it.")
        if not isinstance(term, torch.Tensor):
            raise PluginError(f"{cause} must be a tensor.")


def try_training(settings: Settings, catalog: Catalog) -> None:
    """Train on two examples. Resuming, repeating and `recompute` must all give the same bits."""
    check_settings(settings)
    if (examples := two_examples(settings, settings.train_data, catalog)) is None:
        return
    try_a_step(settings, examples)
    if settings.method:
        _try_a_loss(settings, examples)
    plain = replace(settings, recompute=False)
    reset_user_modules()
    checkpoints = _train(plain, examples)
    first, last = checkpoints[0], checkpoints[-1]
    try:
        saved = Checkpoint.from_bytes(first.as_bytes(), "")
    except CheckpointError:
        raise PluginError("Its state cannot be saved. Keep only tensors and numbers.") from None
    resumed = [saved, *_train(plain, examples, saved)]
    if not _same_weights(last, resumed[-1]):
        cause = "Stopped and resumed, it learns other weights, so it has state that is not saved."
        raise PluginError(f"{cause} Keep that in attributes of `self`, and use no unseeded draws.")
    reset_user_modules()
    if not _same_weights(last, _train(plain, examples)[-1]):
        cause = "Trained twice with one seed, it learns other weights."
        raise PluginError(f"{cause} Draw from the global generators, or seed your own.")
    if settings.recompute and not _same_weights(first, _train(settings, examples)[0]):
        cause = "With `recompute`, it learns other weights."
        raise PluginError(f"{cause} Keep what `step` changes in buffers, or turn that off.")


def first_losses(settings: Settings, catalog: Catalog) -> tuple[float | None, ...]:
    """Return the losses of the dry run. Stored runs have them, so they must never change."""
    if not (examples := two_examples(settings, settings.train_data, catalog)):
        build_network(settings)  # What the net reads as it is built is still recorded.
        return ()
    with fast_paths.without(*fast_paths.ALL):
        trained = _train(replace(settings, precision="float32"), examples)[-1]
    return tuple(epoch.loss for epoch in trained.history)


def _train(
    settings: Settings, examples: Examples, resume: Checkpoint | None = None
) -> list[Checkpoint]:
    """Train for three epochs on the two examples, and return each epoch's checkpoint."""
    batch_size = min(2, settings.batch_size)
    short = replace(settings, batch_size=batch_size, fresh_examples=False, epochs=3)
    twice = examples[np.array([0, 1, 1, 0])]
    with warnings.catch_warnings(action="ignore"):
        return [*train_epochs(short, Splits(twice, examples), "cpu", resume)]


def _same_weights(one: Checkpoint, other: Checkpoint) -> bool:
    pairs = zip(tensors_in(one.last), tensors_in(other.last), strict=True)
    return all(a.allclose(b, rtol=0, atol=0, equal_nan=True) for (_, a), (_, b) in pairs)


def try_function(settings: Settings, use: Use, name: str, catalog: Catalog) -> None:
    """Call a user's metric, or the score that chooses among restarts, in a short test."""
    if not inspect.isfunction(function := plugin(name).kind):
        arguments = "targets and inputs" if use == "metric" else "inputs and state"
        raise PluginError(f"A {use} is a function of logits, {arguments}.")
    if examples := two_examples(settings, settings.train_data, catalog):
        given: dict[str, Any] = {"restarts": Restarts(count=2, choose=name)}
        if use == "metric":
            given = {"metrics": [function]}
        evaluate(build_network(settings), settings, examples, 1, **given)
