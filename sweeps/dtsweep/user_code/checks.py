"""Trying out a user's classes: what goes wrong, as a mistake, and what they depend on."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from dtcore.build import size_refusal
from dtcore.config import Settings
from dtcore.config.declaration import UNCHANGED, SettingError
from dtcore.config.parts import BUILT_IN, all_our_settings
from dtcore.config.settings import COMMON
from dtcore.plugins.classes import USERS_ERRORS, PluginError, code_of, describe_error, is_plugin
from dtsweep.store.catalog import Catalog
from dtsweep.store.ids import code_name
from dtsweep.store.redaction import withheld_among
from dtsweep.text.captured_output import captured
from dtsweep.user_code import dry_run
from dtsweep.user_code.net_shapes import net_for_shapes
from dtsweep.user_code.recording.dependencies import Dependencies, Recorder, dependencies
from dtsweep.user_code.recording.imports import start_afresh
from dtsweep.user_code.stalls import watching


def check_classes(settings: Settings, catalog: Catalog) -> None:
    for name in withheld_among(settings.own):
        raise SettingError(name, f"was withheld by a report or a pack. Add `--set {name}=...`.")
    if any(map(is_plugin, settings.classes)) and (found := _first(_simplified(settings), catalog)):
        raise found


def size_mistake(settings: Settings, size: int, catalog: Catalog) -> str | None:
    """Why the run cannot be tested on this size, if it cannot."""
    if is_plugin(settings.problem) or is_plugin(settings.model):
        return _mistake_at(_simplified(settings), size, catalog)
    return size_refusal(net_for_shapes(settings), settings, size)


def metric_mistake(settings: Settings, name: str, catalog: Catalog) -> str | None:
    return _in_metric(_simplified(settings), name, catalog)


def forget_tryouts() -> None:
    for each in (_first, _mistake_at, _in_metric):
        each.cache_clear()


def with_dependencies(settings: Settings, catalog: Catalog) -> Settings:
    if not settings.code:
        return settings
    return replace(settings, depends_on=_tried(_simplified(settings), catalog).depends_on)


def first_losses(settings: Settings, catalog: Catalog) -> tuple[float | None, ...]:
    """They are the same for every seed, and for settings such as the rate that are simplified."""
    return _tried(replace(_simplified(settings), seed=0, depends_on=()), catalog).losses


def metric_code(settings: Settings, metrics: tuple[str, ...], catalog: Catalog) -> str:
    return _metric_code(_simplified(settings), metrics, catalog) if metrics else ""


class _Tried(NamedTuple):
    depends_on: Dependencies
    losses: tuple[float | None, ...]


@lru_cache(maxsize=1024)
def _tried(settings: Settings, catalog: Catalog) -> _Tried:
    losses: list[float | None] = []
    with captured():
        depends_on = dependencies(
            settings.classes,
            lambda: losses.extend(dry_run.first_losses(settings, catalog)),
            dict(settings.own).values(),
        )
    return _Tried(depends_on, tuple(losses))


@lru_cache(maxsize=1024)
def _metric_code(settings: Settings, metrics: tuple[str, ...], catalog: Catalog) -> str:
    def use() -> None:
        for name in metrics:
            dry_run.try_metric(settings, name, catalog)

    return code_name(code_of(metrics), dependencies(metrics, use))


def _simplified(settings: Settings) -> Settings:
    """So that a grid over the learning rate, say, is tried once, and on a short unroll."""
    tried = {name: s.about.dry_run_value for name, s in (COMMON | all_our_settings()).items()}
    values = {name: value for name, value in tried.items() if value is not UNCHANGED}
    return settings.changed(alpha=0.5 if settings.alpha > 0 else 0.0, **values)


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
            with watching(f"{value}, which is being tried on two examples"), _afresh(tried):
                if name == "problem":
                    dry_run.try_problem(tried, catalog)
                if "model" not in replaced:  # Ours may not take what is meant for theirs.
                    dry_run.try_training(tried, catalog)
        except SettingError:
            return None  # The run's own settings are checked next, and give the true values.
        except USERS_ERRORS as error:
            return SettingError(name, f"names {value}, which cannot be used. {_cause(error)}")
    return None


@lru_cache(maxsize=1024)
def _mistake_at(settings: Settings, size: int, catalog: Catalog) -> str | None:
    try:
        with _afresh(settings):
            if not (refusal := size_refusal(net_for_shapes(settings), settings, size)):
                dry_run.try_problem(replace(settings, train_data=size), catalog)
                dry_run.try_a_step(settings, dry_run.two_examples(settings, size, catalog))
    except USERS_ERRORS as error:
        return f"the spec's own classes fail on that size. {_cause(error)}"
    return refusal


@lru_cache(maxsize=1024)
def _in_metric(settings: Settings, name: str, catalog: Catalog) -> str | None:
    try:
        with _afresh(settings, name):
            dry_run.try_metric(settings, name, catalog)
    except USERS_ERRORS as error:
        return _cause(error)
    return None


def _afresh(settings: Settings, *metrics: str) -> AbstractContextManager[None]:
    """It is recorded too, or a file that the code writes here would later pass for an input."""
    recorder = Recorder((*settings.classes, *metrics), dict(settings.own).values())
    start_afresh()
    return recorder.recording()


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, PluginError) else describe_error(error)
