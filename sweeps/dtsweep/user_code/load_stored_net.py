"""Building a stored run's net from the code that trained it, which may since have been edited."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch

from dtcore.checkpoint import Checkpoint
from dtcore.networks import Network
from dtcore.plugins import folders
from dtcore.plugins.classes import USER_ERRORS, describe_error, reload_plugins
from dtsweep.store.ids import code_name
from dtsweep.store.redaction import withheld_settings
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.text.words import is_plain_name
from dtsweep.user_code.recording.dependencies import Recorder, changed_since
from dtsweep.user_code.recording.imports import watch_imports
from dtsweep.user_code.recording.inputs import short_name
from dtsweep.user_code.warm_up import fill_caches

Weights = Literal["best", "last"]


@contextmanager
def stored_net(
    store: Store, run_id: str, weights: Weights | int
) -> Iterator[tuple[Network, Checkpoint]]:
    """Yield a run's net with its best or last weights, or with those after a number of epochs."""
    run = store.run(run_id)
    if not (is_plain_name(run_id) and run.checkpoint.exists()):
        raise UserError(f'There are no weights of a run "{run_id}" in {store.root}.')
    if weights not in ("best", "last") and type(weights) is not int:
        raise UserError(f'weights is {weights!r}. Use "best", "last" or a number of epochs.')
    checkpoint = Checkpoint.load(run.checkpoint)
    if checkpoint.imported and weights != "best":
        raise UserError(f"{run_id} was imported, and has only its best weights.")
    if isinstance(weights, int) and weights != len(checkpoint.history):
        if not run.epoch_checkpoint(weights).exists():
            raise UserError(f"{run_id} has not kept epoch {weights}. Add it to keep_epochs.")
        checkpoint = replace(checkpoint, last=Checkpoint.load(run.epoch_checkpoint(weights)).last)
    with _trained_net(checkpoint, "best" if weights == "best" else "last", store) as network:
        yield network, checkpoint


@contextmanager
def _trained_net(checkpoint: Checkpoint, weights: Weights, store: Store) -> Iterator[Network]:
    """Yield the net, built from the user's code if that is unchanged, or from the store's copy.

    Code with dependencies tries the copy first, since it may not read its files until it runs.
    """
    settings = checkpoint.settings
    if names := withheld_settings(settings.own):
        way_out = f"Ask for a pack that is made with `--include {names[0]}`."
        raise UserError(f"The run came in a pack without its setting {names[0]}. {way_out}")
    copy = store.code / code_name(settings.code, settings.depends_on)
    user_places = [*reversed(folders.history), (Path(),)]
    if settings.depends_on:
        places = [(copy,), *user_places]
    else:
        places = [*user_places, (copy,)] if settings.code else user_places[:1]
    for place in places:
        with _importing_from(place, is_copy=place == (copy,)):
            try:
                network = _build(checkpoint, weights)
            except USER_ERRORS as error:  # A user's class may raise anything.
                cause = str(error) if isinstance(error, UserError) else describe_error(error)
                continue
            yield network.eval()
            return
    trained_with = f" It was trained with the code in {copy}." if settings.code else ""
    raise UserError(f"The run's net cannot be built. {cause}{trained_with}")


def _build(checkpoint: Checkpoint, weights: Weights) -> Network:
    settings = checkpoint.settings
    recorder = Recorder(settings.classes)
    with recorder.recording():
        fill_caches(settings, torch.device("cpu"))
        network = checkpoint.network(weights)
    inputs = tuple((short_name(name), content) for name, content in recorder.inputs().items())
    if names := changed_since(settings.depends_on, inputs):
        raise UserError(f"It reads {names[0]}, which has changed since it was trained.")
    return network


@contextmanager
def _importing_from(place: tuple[Path, ...], *, is_copy: bool) -> Iterator[None]:
    """Import from these folders. The store's copy hides installed packages too, for this block."""
    used, path = list(folders.history), list(sys.path)
    folders.look_in(*place)
    if is_copy:
        sys.path[:0] = map(str, place)
    watch_imports()
    reload_plugins()
    try:
        yield
    finally:
        if is_copy:
            folders.history[:], sys.path[:] = used, path
            reload_plugins()
