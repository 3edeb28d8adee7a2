"""Choosing which of a user's classes to try out, and wording what goes wrong as a mistake."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dtcore.config import CLASS_SETTINGS, SETTING_FIELDS, Mistake, Settings
from dtcore.methods import method_of
from dtcore.mistakes import size_refusal
from dtcore.plugins.classes import PluginError, explained, is_plugin
from dtsweep.datasets.catalog import Catalog
from dtsweep.grid import tryouts

UNTRIED = ("train_mix", "curriculum", "val_data", "val_iterations", "init_from", "ponder_target")


def class_mistakes(settings: Settings, catalog: Catalog) -> Iterator[Mistake]:
    if any(map(is_plugin, settings.classes)) and (found := _first(_simplified(settings), catalog)):
        yield found


def size_mistake(settings: Settings, size: int, catalog: Catalog) -> str | None:
    """Why the run cannot be tested on this size, if it cannot."""
    if is_plugin(settings.problem) or is_plugin(settings.model):
        return _mistake_at(_simplified(settings), size, catalog)
    return size_refusal(settings, size)


def metric_mistake(settings: Settings, name: str, catalog: Catalog) -> str | None:
    return _in_metric(_simplified(settings), name, catalog)


def own_parameters(settings: Settings) -> int | None:
    """How many its net has, if that takes the user's code to tell."""
    return _parameters(_simplified(settings, settings.max_iters)) if settings.code else None


@lru_cache(maxsize=1024)
def _parameters(settings: Settings) -> int | None:
    if not is_plugin(settings.model):
        return method_of(settings).parameters()
    with suppress(Exception):  # A search asks about nets that it would never train.
        return tryouts.count_parameters(settings)
    return None


def _simplified(settings: Settings, max_iters: int = 2) -> Settings:
    """So that a grid over the rate, say, is tried once."""
    plain: dict[str, Any] = {"lr": 1e-3, "weight_decay": 0, "tau": 0, "epochs": 1}
    plain |= {name: SETTING_FIELDS[name].default for name in UNTRIED}
    return replace(settings, max_iters=max_iters, alpha=0.5 * (settings.alpha > 0), **plain)


@lru_cache(maxsize=1024)
def _first(settings: Settings, catalog: Catalog) -> Mistake | None:
    """Each class is tried with those before it, and with ours in place of those after it."""
    ours: dict[str, Any] = {"model": "dt", "method": None, "optimizer": "adam"}
    for name in CLASS_SETTINGS:
        ours.pop(name, None)
        if not is_plugin(value := getattr(settings, name) or ""):
            continue
        replaced = {
            later: v for later, v in ours.items() if is_plugin(getattr(settings, later) or "")
        }
        tried = replace(settings, **replaced)
        try:
            if name == "problem":
                tryouts.try_problem(tried, catalog)
            if "model" not in replaced:  # Ours may not take what is meant for theirs.
                tryouts.try_training(tried, catalog)
        except Exception as error:
            return name, f"names {value}, which cannot be used. {_cause(error)}"
    return None


@lru_cache(maxsize=1024)
def _mistake_at(settings: Settings, size: int, catalog: Catalog) -> str | None:
    try:
        if not (refusal := size_refusal(settings, size)):
            tryouts.try_problem(replace(settings, train_data=size), catalog)
            tryouts.try_a_step(settings, tryouts.two_examples(settings, size, catalog))
    except Exception as error:
        return f"the spec's own classes fail on that size. {_cause(error)}"
    return refusal


@lru_cache(maxsize=1024)
def _in_metric(settings: Settings, name: str, catalog: Catalog) -> str | None:
    try:
        tryouts.try_metric(settings, name, catalog)
    except Exception as error:
        return _cause(error)
    return None


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, PluginError) else explained(error)
