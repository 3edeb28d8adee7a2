"""Which optimizers there are and which settings each takes, without torch."""

import inspect
from collections.abc import Iterator

from dtcore.config import Mistake, Settings
from dtcore.plugins.classes import is_plugin, plugin

_ADAM = {"beta1": 0.9, "beta2": 0.999}
OPTIMIZERS: dict[str, dict[str, float]] = {
    **{"adam": _ADAM, "adamw": _ADAM, "radam": _ADAM},
    **{"sgd": {"momentum": 0.9}, "muon": {"momentum": 0.95}},
}
OPTIMIZER_SETTINGS = ("beta1", "beta2", "momentum")


def arguments_of(name: str) -> dict[str, inspect.Parameter]:
    """What a user's class takes, with what it hands on to its bases through `**`."""
    found: dict[str, inspect.Parameter] = {}
    for kind in (each for each in plugin(name).kind.__mro__ if "__init__" in vars(each)):
        own = inspect.signature(kind.__init__).parameters
        found = dict(own) | found
        if all(each.kind != each.VAR_KEYWORD for each in own.values()):
            break
    return found


def usual_values(name: str) -> dict[str, float | None]:
    """Those of `OPTIMIZER_SETTINGS` that it takes, each with what `null` comes to, if known."""
    if not is_plugin(name):
        return dict(OPTIMIZERS[name])
    given = {key: each.default for key, each in arguments_of(name).items()}
    betas = given["betas"] if isinstance(given.get("betas"), tuple) else ()
    found = dict(zip(("beta1", "beta2"), betas, strict=False))
    return found | {key: given[key] for key in OPTIMIZER_SETTINGS if key in given}


def changed_values(settings: Settings) -> dict[str, float]:
    """The settings that the optimizer takes, and that are not its own choice anyway."""
    usual = usual_values(settings.optimizer)
    stated = {name: getattr(settings, name) for name in usual}
    return {name: value for name, value in stated.items() if value not in (None, usual[name])}


def mistakes(settings: Settings) -> Iterator[Mistake]:
    name = settings.optimizer
    if not is_plugin(name):
        if name not in OPTIMIZERS:
            yield "optimizer", f'is "{name}". Choose from: {", ".join(OPTIMIZERS)}.'
    elif settings.weight_decay and "weight_decay" not in arguments_of(name):
        yield "optimizer", f"is {name}, which takes no weight decay. Add `weight_decay: 0`."
