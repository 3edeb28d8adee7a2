"""Building a run's net and method from its settings. To check the settings is to build them.

A net carries its method as `trained_by`, so the method's layers are trained, averaged, moved and
saved with the net's own.
"""

from collections.abc import Callable, Mapping
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.config.parts import (
    BUILT_IN,
    USUAL_METHODS,
    method_of,
    our_settings,
    own_arguments,
    part,
    usual_method,
)
from dtcore.config.settings import GENERATED
from dtcore.data import Examples
from dtcore.devices.seeding import seeded_with
from dtcore.devices.transfer import tensors
from dtcore.kernels import channels_last
from dtcore.methods import Batch, Method
from dtcore.networks import Network
from dtcore.networks.convolutional import Convolutional
from dtcore.optim.build import adapter_for
from dtcore.plugins.classes import PluginError, is_ours, is_plugin
from dtcore.problems import GeneratedProblem, SequenceProblem, SizedProblem, options_of, problem_of

METHOD = "trained_by"


def build_network(settings: Settings) -> Network:
    """A new net on the CPU, whose weights depend on the settings alone."""
    kind = part("model", settings.model)
    if kind.reads_tokens != isinstance(problem_of(settings), SequenceProblem):
        fitting = (
            n for n in BUILT_IN["model"] if part("model", n).reads_tokens != kind.reads_tokens
        )
        cause = f'is "{settings.model}", which does not fit {settings.problem}.'
        raise SettingError("model", f"{cause} Choose from: {', '.join(fitting)}.")
    with seeded_with(settings.seed):
        network: Network = kind(settings, **own_arguments(settings.model, settings))
        network.recomputes = settings.recompute
        _give_shapes(
            network,
            settings,
            lambda inputs, _: network.read(
                network.advance(*network.start(inputs), 0, settings.max_iters)
            ),
        )
        for weight in (
            each for each in network.parameters() if each.dim() > 1 and not each.is_meta
        ):
            scaled = weight.data * settings.init_gain
            is_kernel = isinstance(network, Convolutional) and scaled.dim() == 4
            is_kernel &= not is_plugin(settings.optimizer)  # Some take flat views of the weights.
            weight.data = channels_last(scaled) if is_kernel else scaled
        network.add_module(METHOD, method := _build_method(settings))  # Last, so all start alike.
        _give_shapes(
            network,
            settings,
            lambda x, y: method.loss(network, Batch(x, y, np.random.PCG64(0))),
        )
    return network


def carried_method(network: Network) -> Method:
    method = network.get_submodule(METHOD)
    assert isinstance(method, Method)
    return method


def method_for_test(network: Network, settings: Settings) -> Method:
    """A new method with the layers of the net's own. A test then leaves no trace in training."""
    with seeded_with(settings.seed):
        method = _build_method(settings)
    layers = carried_method(network).state_dict() if hasattr(network, METHOD) else {}
    if missing := load_weights(method, layers, strict=False):
        raise ValueError(f"The net was not trained by this method, and lacks {missing[0]}.")
    return method.to(next(network.parameters()).device).eval()


def load_weights(
    module: torch.nn.Module, weights: Mapping[str, Tensor], *, strict: bool = True
) -> list[str]:
    """`load_state_dict`, where a buffer may have begun as None. Returns the missing names."""
    for prefix, owner in module.named_modules():
        for name in (name for name, buffer in owner._buffers.items() if buffer is None):
            if (stored := weights.get(f"{prefix}.{name}".lstrip("."))) is not None:
                setattr(owner, name, stored.to(next(module.parameters(), stored).device, copy=True))
    return list(module.load_state_dict(weights, strict=strict).missing_keys)


def load_parent_weights(network: Network, weights: Mapping[str, Tensor]) -> None:
    """Load another run's weights. Either may lack the layers of the other's method."""
    own, prefix = network.state_dict(), f"{METHOD}."
    fresh = {name: weight for name, weight in own.items() if name.startswith(prefix)}
    given = {n: weight for n, weight in weights.items() if n in own or not n.startswith(prefix)}
    load_weights(network, fresh | given)


def build_for_shapes(settings: Settings) -> Network:
    """The run's net, for its shapes. Ours take no memory, but a user's class may need values."""
    with nullcontext() if settings.code else torch.device("meta"):
        return build_network(settings)


def check_settings(
    settings: Settings, build: Callable[[Settings], Network] = build_for_shapes
) -> None:
    """Raise a `SettingError` for settings that are each valid alone, but make no run together."""
    check_problem_options(settings)
    problem_of(settings).check(settings)
    sizes = [("train_data", "is", settings.train_data)]
    sizes += [("train_mix", "has", size) for size in settings.train_mix]
    sizes += [("val_data", "is", settings.val_data)] if settings.val_data else []
    if len(sizes) > 1 and not isinstance(problem_of(settings), SizedProblem):
        cause = f"needs a problem with sizes, and {settings.problem} has none."
        raise SettingError(sizes[1][0], f"{cause} Remove it.")
    for name, verb, size in sizes:  # A net may ask the problem for examples of these.
        if reason := size_refusal(None, settings, size):
            raise SettingError(name, f"{verb} {size}, but {reason}")
    network = build(settings)
    for name, verb, size in sizes:
        if reason := size_refusal(network, settings, size):
            raise SettingError(name, f"{verb} {size}, but {reason}")
    if is_plugin(settings.optimizer):
        adapter_for(settings)
    if settings.curriculum and not settings.train_mix:
        raise SettingError(
            "curriculum", "is true, but there is only one size. Give more in train_mix."
        )
    if settings.curriculum and settings.epochs < (count := len(settings.train_sizes)):
        cause = f"needs an epoch for each of its {count} sizes, but epochs is {settings.epochs}."
        raise SettingError("curriculum", f"{cause} Raise that.")


def check_problem_options(settings: Settings) -> None:
    """Refuse a setting that would change another problem's examples, or stored ones."""
    for owner in BUILT_IN["problem"]:
        kind = part("problem", owner)
        for name in kind.options_in(settings).keys() & our_settings(kind).keys():
            if name not in dict(options_of(settings)) and name not in dict(settings.own):
                cause = f"is for {owner}, and the problem is {settings.problem}. Remove it."
                raise SettingError(name, cause)
            generates = owner == settings.problem and issubclass(kind, GeneratedProblem)
            if generates and (source := settings.data_source) != GENERATED:
                raise SettingError(
                    name, f'is for generated examples, and those of "{source}" are stored.'
                )


def size_refusal(network: Network | None, settings: Settings, size: int) -> str | None:
    """Why this run's net cannot take examples of this size, if it cannot."""
    problem = problem_of(settings)
    refusal = problem.refuse_size(size) if isinstance(problem, SizedProblem) else None
    refusal = refusal or problem.refuse_for(size, settings)
    return refusal or (None if network is None else network.refuse_input(size, settings))


def _give_shapes(
    network: Network, settings: Settings, run: Callable[[Tensor, Tensor], object]
) -> None:
    """A lazy module makes its weights when it is first run, so run it on two examples."""
    if any(map(is_lazy, (*network.parameters(), *network.buffers()))):
        problem = problem_of(settings)
        examples = Examples.whole(problem, problem.two_rows(settings.train_data))
        with torch.no_grad():
            network.eval()
            run(*tensors(examples, torch.device("cpu")))
        network.train()


def _build_method(settings: Settings) -> Method:
    kind, usual = method_of(settings), usual_method(settings.model, settings.halting)
    ours = tuple(part("method", name) for name in USUAL_METHODS)
    if not issubclass(kind, usual) and (issubclass(kind, ours) or settings.halting != "none"):
        if is_ours(kind):
            raise SettingError(
                "halting",
                f"is {settings.halting}, but {settings.method} does not halt. Remove one.",
            )
        chosen = f"Under `halting: {settings.halting}` with this model"
        raise PluginError(f"{chosen}, {kind.__name__} must be a subclass of {usual.__name__}.")
    method: Method = kind(settings, **own_arguments(settings.method or "", settings))
    return method
