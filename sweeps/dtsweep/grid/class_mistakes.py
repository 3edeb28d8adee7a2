"""Trying out a user's classes: what goes wrong, as a mistake, and what they depend on."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from dtcore.config import COMMON, Settings
from dtcore.declaring import SettingError
from dtcore.parts import BUILT_IN
from dtcore.plugins.classes import USERS_ERRORS, PluginError, code_of, explained, is_plugin
from dtcore.run import size_refusal
from dtsweep.datasets.catalog import Catalog
from dtsweep.dependencies import Dependencies, dependencies
from dtsweep.grid import tryouts
from dtsweep.grid.nets import sketched
from dtsweep.stalls import watching
from dtsweep.store.identity import code_name

UNTRIED = ("train_mix", "curriculum", "val_data", "val_iterations", "init_from")


def check_classes(settings: Settings, catalog: Catalog) -> None:
    if any(map(is_plugin, settings.classes)) and (found := _first(_simplified(settings), catalog)):
        raise found


def size_mistake(settings: Settings, size: int, catalog: Catalog) -> str | None:
    """Why the run cannot be tested on this size, if it cannot."""
    if is_plugin(settings.problem) or is_plugin(settings.model):
        return _mistake_at(_simplified(settings), size, catalog)
    return size_refusal(sketched(settings), settings, size)


def metric_mistake(settings: Settings, name: str, catalog: Catalog) -> str | None:
    return _in_metric(_simplified(settings), name, catalog)


def forget_tryouts() -> None:
    for each in (_first, _mistake_at, _in_metric):
        each.cache_clear()


def with_dependencies(settings: Settings, catalog: Catalog) -> Settings:
    return (
        replace(settings, depends_on=_dependencies(_simplified(settings), catalog))
        if settings.code
        else settings
    )


def metric_code(settings: Settings, metrics: tuple[str, ...], catalog: Catalog) -> str:
    return _metric_code(_simplified(settings), metrics, catalog) if metrics else ""


@lru_cache(maxsize=1024)
def _dependencies(settings: Settings, catalog: Catalog) -> Dependencies:
    return dependencies(
        settings.classes,
        lambda: tryouts.try_an_epoch(settings, catalog),
        dict(settings.own).values(),
    )


@lru_cache(maxsize=1024)
def _metric_code(settings: Settings, metrics: tuple[str, ...], catalog: Catalog) -> str:
    def use() -> None:
        for name in metrics:
            tryouts.try_metric(settings, name, catalog)

    return code_name(code_of(metrics), dependencies(metrics, use))


def _simplified(settings: Settings) -> Settings:
    """So that a grid over the rate, say, is tried once, and on a short unroll."""
    plain: dict[str, Any] = {"lr": 1e-3, "weight_decay": 0, "epochs": 1, "max_iters": 2}
    plain |= {name: COMMON[name].default for name in UNTRIED}
    return settings.changed(alpha=0.5 * (settings.alpha > 0), ponder_target=None, **plain)


@lru_cache(maxsize=1024)
def _first(settings: Settings, catalog: Catalog) -> SettingError | None:
    """Each class is tried with those before it, and with ours in place of those after it."""
    ours: dict[str, Any] = {"model": "dt", "method": None, "optimizer": "adam"}
    for name in BUILT_IN:
        ours.pop(name, None)
        if not is_plugin(value := getattr(settings, name) or ""):
            continue
        replaced = {
            later: v for later, v in ours.items() if is_plugin(getattr(settings, later) or "")
        }
        tried = replace(settings, **replaced)
        try:
            with watching(f"{value}, which is being tried on two examples"):
                if name == "problem":
                    tryouts.try_problem(tried, catalog)
                if "model" not in replaced:  # Ours may not take what is meant for theirs.
                    tryouts.try_training(tried, catalog)
        except SettingError:
            return None  # The run's own settings are checked next, and give the true values.
        except USERS_ERRORS as error:
            return SettingError(name, f"names {value}, which cannot be used. {_cause(error)}")
    return None


@lru_cache(maxsize=1024)
def _mistake_at(settings: Settings, size: int, catalog: Catalog) -> str | None:
    try:
        if not (refusal := size_refusal(sketched(settings), settings, size)):
            tryouts.try_problem(replace(settings, train_data=size), catalog)
            tryouts.try_a_step(settings, tryouts.two_examples(settings, size, catalog))
    except USERS_ERRORS as error:
        return f"the spec's own classes fail on that size. {_cause(error)}"
    return refusal


@lru_cache(maxsize=1024)
def _in_metric(settings: Settings, name: str, catalog: Catalog) -> str | None:
    try:
        tryouts.try_metric(settings, name, catalog)
    except USERS_ERRORS as error:
        return _cause(error)
    return None


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, PluginError) else explained(error)
