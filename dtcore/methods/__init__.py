"""How a net is unrolled, what its loss is, and how it answers: one method in each file.

Training and evaluation ask the run's method, and never which one it is. Planning asks it too, so
these files take torch from `dtcore.lazy`.
"""

from dtcore.config import Settings
from dtcore.methods.act import ACT
from dtcore.methods.base import Method
from dtcore.methods.progressive import Progressive
from dtcore.methods.token_by_token import TokenByToken

__all__ = ["METHODS", "METHOD_SETTINGS", "Method", "method_of"]

METHODS: tuple[type[Method], ...] = (ACT, TokenByToken, Progressive)
"""A run has the first that its settings choose."""
METHOD_SETTINGS = tuple(name for method in METHODS for name in method.own_settings)


def method_of(settings: Settings) -> Method:
    return next(method for method in METHODS if method.chosen_by(settings))(settings)
