"""What a method, a net or an optimizer keeps in its attributes from one update to the next.

That is asked of every class of a user's, and of those of ours that set `keeps_state`.
Whatever has changed since it was built goes in the checkpoint, as values that load without
unpickling. An attribute that has changed and cannot be put that way is refused.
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
from dtcore.plugins.classes import OUR_LIBRARIES, PluginError
from dtcore.problems import Problem

Convert = Callable[[Any], Any]

_OF_ANY_MODULE = {*vars(nn.Module()), "recomputes"}
_OF_ANY_OPTIMIZER = {"state", "param_groups", "defaults"}
_OPTIMIZER = "the optimizer"
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, dict, OrderedDict, Counter)}


class AttributeState:
    def __init__(self, network: nn.Module, optimizer: object, saved: dict[str, Any]) -> None:
        """They must be as they were built, and are given the attributes in `saved`."""
        self._modules = {
            prefix: module
            for prefix, module in (*network.named_modules(), (_OPTIMIZER, optimizer))
            if type(module).__module__.partition(".")[0] not in OUR_LIBRARIES
            or getattr(module, "keeps_state", False)
        }
        self._as_built = {key: _digest(value) for key, value in self._attributes().items()}
        restored = _once(partial(_restored, device=next(network.parameters()).device))
        for key, stored in saved.items():
            prefix, _, name = key.rpartition(".")
            setattr(self._modules[prefix], name, restored(stored))
            self._as_built.pop(key, None)

    def saved(self) -> dict[str, Any]:
        changed, plain = {}, _once(_plain)
        for key, value in self._attributes().items():
            if key not in self._as_built or _digest(value) != self._as_built[key]:
                try:
                    changed[key] = plain(value)
                except TypeError as error:
                    prefix, _, name = key.rpartition(".")
                    if prefix == _OPTIMIZER:  # Its own `state_dict` may well have it.
                        continue
                    cause = (
                        f"{type(self._modules[prefix]).__name__} changes self.{name} as it trains"
                    )
                    way_out = (
                        "Keep tensors, arrays and numbers, or lists, tuples and dicts of them."
                    )
                    raise PluginError(f"{cause}, and {error} cannot be saved. {way_out}") from None
        return changed

    def _attributes(self) -> dict[str, Any]:
        return {
            f"{prefix}.{name}": value
            for prefix, module in self._modules.items()
            for name, value in vars(module).items()
            if name not in (_OF_ANY_OPTIMIZER if prefix == _OPTIMIZER else _OF_ANY_MODULE)
        }


class _Hasher(pickle.Pickler):
    def persistent_id(self, value: Any) -> int | None:
        """These count by who they are. Weights are saved elsewhere, and the rest are not state."""
        elsewhere = (nn.Module, nn.Parameter, FunctionType, ModuleType, type, Settings, Problem)
        return id(value) if isinstance(value, elsewhere) else None


def _digest(value: Any) -> bytes | int:
    try:
        _Hasher(buffer := io.BytesIO()).dump(value)
    except Exception:  # An object that refuses to be pickled may raise anything.
        return id(value)
    return hashlib.sha256(buffer.getbuffer()).digest()


def _once(convert: Callable[[Any, Convert], Any]) -> Convert:
    """Convert each object once, so that one which is in two places stays a single object."""
    done: dict[int, tuple[Any, Any]] = {}

    def converted(value: Any) -> Any:
        if id(value) not in done:
            done[id(value)] = (
                value,
                convert(value, converted),
            )  # It is held, to keep its id its own.
        return done[id(value)][1]

    return converted


def _plain(value: Any, inner: Convert) -> Any:
    """A plain value as it is, and any other as a tuple that begins with its kind."""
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


def _restored(stored: Any, inner: Convert, device: torch.device) -> Any:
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
            (bits := np.random.PCG64()).state = content
            return bits
        case "generator":
            return np.random.Generator(inner(content))
        case "torch":
            return torch.Generator("cpu" if details[0] else device).set_state(content)
        case "random":
            (draws := random.Random()).setstate(content)
            return draws
    collection = _COLLECTIONS[kind]
    return collection(dict(content) if issubclass(collection, dict) else content)
