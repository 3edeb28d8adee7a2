"""Sparing a worker the seconds that torch takes to import its compiler.

torch's optimizers and its counter of operations import all of `torch._dynamo`, only to tell it to
keep out of them. None of our own code is ever compiled, so there is nothing to keep out.
"""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

NAME = "torch._dynamo"


class _StandIn(ModuleType):
    @staticmethod
    def disable(function: Callable[..., Any], *_: Any, **__: Any) -> Callable[..., Any]:
        return function

    @staticmethod
    def graph_break() -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        """Asked for anything else, it makes way for the real one."""
        if name == "__file__":  # `inspect` asks that of every module.
            raise AttributeError(name)
        if sys.modules.get(NAME) is self:
            del sys.modules[NAME], vars(torch)["_dynamo"]
        return getattr(importlib.import_module(NAME), name)


def put_off_the_compiler() -> None:
    """Only for a process that will run none of a user's code, which may well use the compiler."""
    if NAME not in sys.modules:
        sys.modules[NAME] = vars(torch)["_dynamo"] = _StandIn(NAME)
