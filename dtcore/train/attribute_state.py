"""Saving what a method, a net or an optimizer holds in its attributes between updates.

This covers all of a user's classes, and the built-in ones that set `keeps_state`. Each attribute
that has changed since the object was built goes in the checkpoint, as values that load without
unpickling. A changed attribute that cannot be saved in that way is an error.
"""

import hashlib
import io
import pickle
import random
import sys
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.plugins.classes import PluginError, is_users
from dtcore.problems import Problem

Convert = Callable[[Any], Any]

_MODULE_INTERNALS = {*vars(nn.Module()), "recomputes"}
_OPTIMIZER_INTERNALS = {"state", "param_groups", "defaults"}
_OPTIMIZER = "the optimizer"
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, dict, OrderedDict, Counter)}


class AttributeState:
    def __init__(self, network: nn.Module, optimizer: object, saved: dict[str, Any]) -> None:
        """Record the attributes of a newly built net and optimizer, and then restore `saved`."""
        self._modules = {
            prefix: module
            for prefix, module in (*network.named_modules(), (_OPTIMIZER, optimizer))
            if is_users(module) or getattr(module, "keeps_state", False)
        }
        self._as_built = {key: _digest(value) for key, value in self._attributes().items()}
        decode = _memoized(partial(_decode, device=next(network.parameters()).device))
        for key, stored in saved.items():
            prefix, _, name = key.rpartition(".")
            setattr(self._modules[prefix], name, decode(stored))
            self._as_built.pop(key, None)

    def state_dict(self) -> dict[str, Any]:
        changed, encode = {}, _memoized(_encode)
        for key, value in self._attributes().items():
            if key in self._as_built and _digest(value) == self._as_built[key]:
                continue
            try:
                changed[key] = encode(value)
            except TypeError as error:
                prefix, _, name = key.rpartition(".")
                if prefix != _OPTIMIZER:  # An optimizer's `state_dict` may well save it.
                    raise PluginError(
                        f"{type(self._modules[prefix]).__name__} changes self.{name} as it trains, "
                        f"and {error} cannot be saved. "
                        "Keep tensors, arrays and numbers, or lists, tuples and dicts of them."
                    ) from None
        return changed

    def _attributes(self) -> dict[str, Any]:
        return {
            f"{prefix}.{name}": value
            for prefix, module in self._modules.items()
            for name, value in vars(module).items()
            if name not in (_OPTIMIZER_INTERNALS if prefix == _OPTIMIZER else _MODULE_INTERNALS)
        }


class _Hasher(pickle.Pickler):
    def persistent_id(self, value: Any) -> int | None:
        """Hash these types by identity. Weights are saved elsewhere, and the rest are not state."""
        kinds = (nn.Module, nn.Parameter, FunctionType, ModuleType, type, Settings, Problem)
        return id(value) if isinstance(value, kinds) else None


def _digest(value: Any) -> bytes | int:
    try:
        _Hasher(buffer := io.BytesIO()).dump(value)
    except Exception:  # An object that refuses to be pickled may raise anything.
        return id(value)
    return hashlib.sha256(buffer.getbuffer()).digest()


def _memoized(convert: Callable[[Any, Convert], Any]) -> Convert:
    """Convert each object once, so that an object which is in two places stays a single object."""
    done: dict[int, tuple[Any, Any]] = {}

    def converted(value: Any) -> Any:
        if id(value) not in done:
            # Holding on to the value stops Python from reusing its id.
            done[id(value)] = value, convert(value, converted)
        return done[id(value)][1]

    return converted


def _encode(value: Any, inner: Convert) -> Any:
    """Return a scalar as it is, and any other value as a tuple that begins with its kind."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str, bytes):
        return value
    match value:
        case Tensor() if not isinstance(value, nn.Parameter):
            return "tensor", value.detach().to("cpu", copy=True), value.is_cpu
        case np.ndarray() | np.generic() if value.dtype.kind in "biuf":
            return "array", torch.from_numpy(np.array(value)), isinstance(value, np.generic)
        case tuple() if hasattr(kind, "_make"):
            return "named", [*map(inner, value)], kind.__module__, kind.__name__
        case deque():
            return "deque", [*map(inner, value)], value.maxlen
        case np.random.PCG64():
            return "bits", value.state
        case np.random.Generator():
            return "generator", inner(value.bit_generator)
        case torch.Generator():
            return "torch", value.get_state(), value.device.type == "cpu"
        case random.Random() if kind is random.Random:
            return "random", value.getstate()
        case _ if kind in _COLLECTIONS.values():
            return kind.__name__, [*map(inner, value.items() if isinstance(value, dict) else value)]
    raise TypeError(f"a {kind.__name__}")


def _decode(stored: Any, inner: Convert, device: torch.device) -> Any:
    if not isinstance(stored, tuple):
        return stored
    kind, content, *details = stored
    if isinstance(content, list):
        content = [*map(inner, content)]
    match kind:
        case "tensor":
            return content.to("cpu" if details[0] else device, copy=True)
        case "array":
            return content.numpy().copy()[() if details[0] else ...]
        case "named":
            return getattr(sys.modules[details[0]], details[1])(*content)
        case "deque":
            return deque(content, *details)
        case "bits":
            bits = np.random.PCG64()
            bits.state = content
            return bits
        case "generator":
            return np.random.Generator(inner(content))
        case "torch":
            return torch.Generator("cpu" if details[0] else device).set_state(content)
        case "random":
            generator = random.Random()
            generator.setstate(content)
            return generator
    collection = _COLLECTIONS[kind]
    return collection(dict(content) if issubclass(collection, dict) else content)
