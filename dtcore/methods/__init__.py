"""How a net is unrolled, what its loss is, and how it answers: one method in each file.

Training and evaluation ask the run's method, and never which one it is. Planning asks it too, so
these files take torch from `dtcore.lazy`.
"""

from dtcore.config import Settings
from dtcore.methods.act import ACT
from dtcore.methods.base import Batch, Loss, Method
from dtcore.methods.ponder import PonderNet
from dtcore.methods.progressive import Progressive
from dtcore.methods.token_by_token import TokenByToken
from dtcore.plugins.classes import PluginError, plugin

__all__ = [
    "ACT",
    "METHODS",
    "METHOD_SETTINGS",
    "Batch",
    "Loss",
    "Method",
    "PonderNet",
    "Progressive",
    "TokenByToken",
    "build_method",
    "method_of",
]

METHODS: tuple[type[Method], ...] = (ACT, PonderNet, TokenByToken, Progressive)
"""A run has the first that its settings choose."""
METHOD_SETTINGS = tuple(dict.fromkeys(name for each in METHODS for name in each.own_settings))


def method_of(settings: Settings) -> Method:
    """The built-in method. It also describes a user's subclass, whose code need not be here."""
    return next(method for method in METHODS if method.chosen_by(settings))(settings)


def build_method(settings: Settings) -> Method:
    """The method that trains and answers: the user's own, if there is one."""
    built_in = method_of(settings)
    if settings.method is None:
        return built_in
    found, base = plugin(settings.method), type(built_in)
    kind = found.subclass_of(Method)  # type: ignore[type-abstract]
    if next((each for each in kind.__mro__ if each in METHODS), None) is not base:
        chosen = f"Under `halting: {settings.halting}` with this model"
        raise PluginError(f"{chosen}, {kind.__name__} must be a subclass of {base.__name__}.")
    return kind(settings, **found.arguments(settings.own))
