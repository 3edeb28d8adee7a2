"""What `plan` learns from dry runs of a user's classes: their mistakes and their dependencies.

Each dry run is cached by simplified settings, so a grid over the learning rate needs only one.
"""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dtcore.build import size_refusal
from dtcore.config import Settings
from dtcore.config.declaration import UNCHANGED, SettingError
from dtcore.config.parts import BUILT_IN, all_part_settings
from dtcore.config.settings import COMMON
from dtcore.plugins.classes import (
    USER_ERRORS,
    PluginError,
    code_of,
    describe_error,
    is_plugin,
)
from dtcore.train.can_split import why_not_split
from dtcore.train.execution import Execution
from dtsweep.store.catalog import Catalog
from dtsweep.store.ids import code_name
from dtsweep.store.measurements import Evaluation
from dtsweep.store.redaction import withheld_settings
from dtsweep.text.captured_output import captured
from dtsweep.user_code import dry_run
from dtsweep.user_code.dry_run import Use
from dtsweep.user_code.net_shapes import net_for_shapes
from dtsweep.user_code.recording.dependencies import Dependencies, Recorder, dependencies
from dtsweep.user_code.recording.imports import reset_user_modules
from dtsweep.user_code.stalls import warn_if_slow

STAND_INS = {"model": "dt", "method": None, "optimizer": "adam"}


def check_classes(settings: Settings, catalog: Catalog) -> None:
    for name in withheld_settings(settings.own):
        raise SettingError(name, f"was withheld by a report or a pack. Add `--set {name}=...`.")
    has_user_classes = any(map(is_plugin, settings.classes))
    if has_user_classes and (error := _first_mistake(_simplified(settings), catalog)):
        raise error


def size_mistake(settings: Settings, size: int, catalog: Catalog) -> str | None:
    """Say why the run cannot be tested on this size, if it cannot."""
    if is_plugin(settings.problem) or is_plugin(settings.model):
        return _size_mistake(_simplified(settings), size, catalog)
    return size_refusal(net_for_shapes(settings), settings, size)


def split_mistake(settings: Settings, execution: Execution, catalog: Catalog) -> str:
    """Say why the run's batches cannot be split as the execution asks, if they cannot."""
    if execution.workers == 1 and not execution.micro_batch:
        return ""
    tried = replace(_simplified(settings), ghost_batch_size=settings.ghost_batch_size)
    return _split_mistake(tried, execution, catalog)


def function_mistake(settings: Settings, use: Use, name: str, catalog: Catalog) -> str | None:
    return _function_mistake(_simplified(settings), use, name, catalog)


def forget_dry_runs() -> None:
    for cached in (_first_mistake, _size_mistake, _split_mistake, _function_mistake):
        cached.cache_clear()


def with_dependencies(settings: Settings, catalog: Catalog) -> Settings:
    if not settings.code:
        return settings
    depends_on, _ = _dependencies_and_losses(_simplified(settings), catalog)
    return replace(settings, depends_on=depends_on)


def first_losses(settings: Settings, catalog: Catalog) -> tuple[float | None, ...]:
    """Return the dry run's losses, which depend on neither the seed nor the simplified settings."""
    simplified = replace(_simplified(settings), seed=0, depends_on=())
    _, losses = _dependencies_and_losses(simplified, catalog)
    return losses


def functions_code(settings: Settings, test: Evaluation, catalog: Catalog) -> str:
    """Return one fingerprint of the user's functions in a test, and of all that they depend on."""
    if not test.functions:
        return ""
    return _functions_code(_simplified(settings), test.functions, test.own_score, catalog)


@lru_cache(maxsize=1024)
def _dependencies_and_losses(
    settings: Settings, catalog: Catalog
) -> tuple[Dependencies, tuple[float | None, ...]]:
    losses: list[float | None] = []
    with captured():
        depends_on = dependencies(
            settings.classes,
            lambda: losses.extend(dry_run.first_losses(settings, catalog)),
            dict(settings.own).values(),
        )
    return depends_on, tuple(losses)


@lru_cache(maxsize=1024)
def _functions_code(
    settings: Settings, names: tuple[str, ...], score: str, catalog: Catalog
) -> str:
    def try_each() -> None:
        for name in names:
            dry_run.try_function(settings, "score" if name == score else "metric", name, catalog)

    return code_name(code_of(names), dependencies(names, try_each))


def _simplified(settings: Settings) -> Settings:
    """Give the settings their `dry_run_value`s, which make the unroll short and many runs alike."""
    declared = {name: s.about.dry_run_value for name, s in (COMMON | all_part_settings()).items()}
    values = {name: value for name, value in declared.items() if value is not UNCHANGED}
    return settings.changed(alpha=0.5 if settings.alpha > 0 else 0.0, **values)


@lru_cache(maxsize=1024)
def _first_mistake(settings: Settings, catalog: Catalog) -> SettingError | None:
    """Add the user's classes one at a time, in place of built-in ones, to find the one at fault."""
    user_roles = [role for role in BUILT_IN if is_plugin(getattr(settings, role) or "")]
    for done, role in enumerate(user_roles, start=1):
        name = getattr(settings, role)
        stand_ins: dict[str, Any] = {later: STAND_INS[later] for later in user_roles[done:]}
        tried = replace(settings, **stand_ins)
        try:
            with warn_if_slow(f"{name}, which is being tried on two examples"), _fresh_start(tried):
                if role == "problem":
                    dry_run.try_problem(tried, catalog)
                if "model" not in stand_ins:  # A built-in net may not fit the user's problem.
                    dry_run.try_training(tried, catalog)
        except SettingError:
            return None  # The real settings are checked next, and their message has true values.
        except USER_ERRORS as error:
            return SettingError(role, f"names {name}, which cannot be used. {_cause(error)}")
    return None


@lru_cache(maxsize=1024)
def _size_mistake(settings: Settings, size: int, catalog: Catalog) -> str | None:
    try:
        with _fresh_start(settings):
            if not (refusal := size_refusal(net_for_shapes(settings), settings, size)):
                dry_run.try_problem(replace(settings, train_data=size), catalog)
                dry_run.try_a_step(settings, dry_run.two_examples(settings, size, catalog))
    except USER_ERRORS as error:
        return f"your classes fail on that size. {_cause(error)}"
    return refusal


@lru_cache(maxsize=1024)
def _split_mistake(settings: Settings, execution: Execution, catalog: Catalog) -> str:
    try:
        with _fresh_start(settings):
            examples = dry_run.two_examples(settings, settings.train_data, catalog)
            return why_not_split(settings, execution, examples)
    except USER_ERRORS as error:
        return _cause(error)


@lru_cache(maxsize=1024)
def _function_mistake(settings: Settings, use: Use, name: str, catalog: Catalog) -> str | None:
    try:
        with _fresh_start(settings, name):
            dry_run.try_function(settings, use, name, catalog)
    except USER_ERRORS as error:
        return _cause(error)
    return None


def _fresh_start(settings: Settings, *metrics: str) -> AbstractContextManager[None]:
    """Reset the user's modules and record, or a file that they write would later seem an input."""
    recorder = Recorder((*settings.classes, *metrics), dict(settings.own).values())
    reset_user_modules()
    return recorder.recording()


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, PluginError) else describe_error(error)
