"""Building a run's net and method from its settings, which is also how settings are checked.

The method is the net's submodule `trained_by`, so any layers that it has are trained, averaged,
moved and saved with the net's.
"""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch.nn.parameter import is_lazy

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.config.parts import (
    BUILT_IN,
    DEFAULT_METHODS,
    all_part_settings,
    built_in_settings_of,
    default_method,
    method_of,
    part,
    user_arguments,
)
from dtcore.config.settings import COMMON, GENERATED
from dtcore.data import Examples, epoch_size
from dtcore.devices.seeding import seeded_with
from dtcore.devices.transfer import tensors
from dtcore.kernels import accelerate
from dtcore.kernels.conv_nets import store_kernels_channels_last
from dtcore.methods import Batch, Method
from dtcore.networks import Network
from dtcore.networks.modes import evaluating
from dtcore.networks.state_dicts import load_weights
from dtcore.optim.build import adapter_for
from dtcore.plugins.classes import PluginError, is_built_in, is_plugin
from dtcore.problems import GeneratedProblem, SequenceProblem, SizedProblem, options_of, problem_of

METHOD = "trained_by"


def build_network(settings: Settings) -> Network:
    """Build a net on the CPU. Its weights depend on the settings alone."""
    kind = part("model", settings.model)
    reads_tokens = isinstance(problem_of(settings), SequenceProblem)
    if kind.reads_tokens != reads_tokens:
        fitting = [n for n in BUILT_IN["model"] if part("model", n).reads_tokens == reads_tokens]
        cause = f'is "{settings.model}", which does not fit {settings.problem}.'
        raise SettingError("model", f"{cause} Choose from: {', '.join(fitting)}.")

    with seeded_with(settings.seed):
        network: Network = kind(settings, **user_arguments(settings.model, settings))
        network.recomputes = settings.recompute
        accelerate(network)
        _initialise_lazy_layers(network, settings)
        for weight in network.parameters():
            if weight.dim() > 1 and weight.requires_grad and not weight.is_meta:
                weight.data.mul_(settings.init_gain)
        # A user's code may take flat views of the weights.
        if not any(map(is_plugin, (settings.model, settings.method or "", settings.optimizer))):
            store_kernels_channels_last(network)

        # The method comes last, so that the net's first weights do not depend on it.
        method = _build_method(settings)
        network.add_module(METHOD, method)
        _initialise_lazy_layers(network, settings, method)
    return network


def attached_method(network: Network) -> Method:
    method = network.get_submodule(METHOD)
    assert isinstance(method, Method)
    return method


def method_for_test(network: Network, settings: Settings) -> Method:
    """Build a new method with the trained one's weights, so that a test cannot affect training."""
    with seeded_with(settings.seed):
        method = _build_method(settings)
    layers = attached_method(network).state_dict() if hasattr(network, METHOD) else {}
    if missing := load_weights(method, layers, strict=False):
        raise ValueError(f"The net was not trained by this method, and lacks {missing[0]}.")
    return method.to(next(network.parameters()).device).eval()


def load_parent_weights(network: Network, weights: Mapping[str, Any]) -> None:
    """Load another run's weights. Either run may lack the layers of the other's method."""
    initial, prefix = network.state_dict(), f"{METHOD}."
    merged = {name: weight for name, weight in initial.items() if name.startswith(prefix)}
    merged |= {n: w for n, w in weights.items() if n in initial or not n.startswith(prefix)}
    load_weights(network, merged)


def build_for_shapes(settings: Settings) -> Network:
    """Build the net on the `meta` device, unless a user's class may need real weights."""
    with nullcontext() if settings.code else torch.device("meta"):
        return build_network(settings)


def checked_settings(settings: Settings) -> Settings:
    """Check settings that came from Python, one by one and together. Return them normalised."""
    values = {
        name: setting.checked(getattr(settings, name))
        for name, setting in (COMMON | all_part_settings()).items()
        if hasattr(settings, name)
    }
    settings = settings.changed(**values)
    check_settings(settings)
    return settings


def check_settings(
    settings: Settings, build: Callable[[Settings], Network] = build_for_shapes
) -> None:
    """Raise a `SettingError` for settings that are each valid alone, but make no run together."""
    check_problem_options(settings)
    problem_of(settings).check(settings)
    sizes = [("train_data", "is", settings.train_data)]
    sizes += [("train_mix", "has", size) for size in settings.train_mix]
    if settings.val_data:
        sizes.append(("val_data", "is", settings.val_data))
    if len(sizes) > 1 and not isinstance(problem_of(settings), SizedProblem):
        cause = f"needs a problem with sizes, and {settings.problem} has none."
        raise SettingError(sizes[1][0], f"{cause} Remove it.")

    def check_sizes(network: Network | None) -> None:
        for name, verb, size in sizes:
            if reason := size_refusal(network, settings, size):
                raise SettingError(name, f"{verb} {size}, but {reason}")

    check_sizes(None)  # Building a net may ask the problem for examples of these sizes.
    check_sizes(build(settings))
    if is_plugin(settings.optimizer):
        adapter_for(settings)
    if settings.held_out and (left := epoch_size(settings)) < 1:
        cause = (
            f"is {settings.held_out:,}, but there are only {settings.held_out + left:,} examples."
        )
        raise SettingError("held_out", f"{cause} Lower it.")
    if settings.curriculum and not settings.train_mix:
        cause = "is true, but there is only one size."
        raise SettingError("curriculum", f"{cause} Give more in train_mix.")
    if settings.curriculum and settings.epochs < (count := len(settings.train_sizes)):
        cause = f"needs an epoch for each of its {count} sizes, but epochs is {settings.epochs}."
        raise SettingError("curriculum", f"{cause} Raise epochs.")


def check_problem_options(settings: Settings) -> None:
    """Refuse a problem's option if the run has another problem, or reads stored examples."""
    for owner in BUILT_IN["problem"]:
        kind = part("problem", owner)
        for name in kind.options_in(settings).keys() & built_in_settings_of(kind).keys():
            if name not in dict(options_of(settings)) and name not in dict(settings.own):
                cause = f"is for {owner}, and the problem is {settings.problem}. Remove it."
                raise SettingError(name, cause)
            generates = owner == settings.problem and issubclass(kind, GeneratedProblem)
            if generates and settings.data_source != GENERATED:
                cause = f'is for generated examples, and those of "{settings.data_source}"'
                raise SettingError(name, f"{cause} are stored.")


def size_refusal(network: Network | None, settings: Settings, size: int) -> str | None:
    """Return the reason why the problem or the net cannot take this size, or None if both can."""
    problem = problem_of(settings)
    refusal = problem.refuse_size(size) if isinstance(problem, SizedProblem) else None
    refusal = refusal or problem.refuse_for_run(size, settings)
    return refusal or (None if network is None else network.refuse_input(size, settings))


def _initialise_lazy_layers(
    network: Network, settings: Settings, method: Method | None = None
) -> None:
    """A lazy layer makes its weights when it first runs, so run the net or the method once."""
    if not any(map(is_lazy, (*network.parameters(), *network.buffers()))):
        return
    problem = problem_of(settings)
    examples = Examples.whole(problem, problem.two_rows(settings.train_data))
    with torch.no_grad(), evaluating(network):
        inputs, targets = tensors(examples, torch.device("cpu"))
        if method is None:
            network.read(network.advance(*network.start(inputs), 0, settings.max_iters))
        else:
            method.loss(network, Batch(inputs, targets, np.random.PCG64(0)))


def _build_method(settings: Settings) -> Method:
    kind = method_of(settings)
    usual = default_method(settings.model, settings.halting)
    usual_kinds = tuple(part("method", name) for name in DEFAULT_METHODS)
    must_be_usual = issubclass(kind, usual_kinds) or settings.halting != "none"
    if must_be_usual and not issubclass(kind, usual):
        if is_built_in(kind):
            cause = f"is {settings.halting}, but {settings.method} does not halt."
            raise SettingError("halting", f"{cause} Remove one.")
        condition = f"Under `halting: {settings.halting}` with this model"
        raise PluginError(f"{condition}, {kind.__name__} must be a subclass of {usual.__name__}.")
    method: Method = kind(settings, **user_arguments(settings.method or "", settings))
    accelerate(method)
    return method
