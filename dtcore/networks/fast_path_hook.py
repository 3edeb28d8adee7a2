"""The one thing that the nets know of `kernels/`: which methods it may speed up."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import torch

Function = TypeVar("Function", bound=Callable[..., Any])

FAST_PATHS = "_fast_paths"
"""The attribute in which `kernels.accelerate` gives a module its faster functions."""


def has_fast_path(plain: Function) -> Function:
    """Mark a method for which `kernels/` has faster code. The method's body defines the result.

    The faster function is given the plain one to fall back on, and then the method's arguments.
    """

    @wraps(plain)
    def method(module: object, *args: Any, **kwargs: Any) -> Any:
        # The compiler and `torch.func` must see every operation.
        if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
            return plain(module, *args, **kwargs)
        if fast := vars(module).get(FAST_PATHS, {}).get(plain.__qualname__):
            return fast(plain, module, *args, **kwargs)
        return plain(module, *args, **kwargs)

    return cast(Function, method)
