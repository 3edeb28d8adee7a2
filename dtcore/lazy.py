"""torch and its types, for the modules that planning a sweep must load without it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Network", "Tensor", "torch"]

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from dtcore.networks import Network
else:

    class _ImportedAtFirstUse:
        def __getattr__(self, name):
            return getattr(import_module("torch"), name)

    torch, Tensor, Network = _ImportedAtFirstUse(), Any, Any
