"""Building a stored run's net from the code that trained it, which may since have been edited."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from dtcore.checkpoint import Checkpoint
from dtcore.networks import Network
from dtcore.plugins import folders
from dtcore.plugins.classes import USERS_ERRORS, explained, look_again
from dtsweep.dependencies import files_read_by
from dtsweep.errors import UserError
from dtsweep.store.identity import code_name
from dtsweep.store.store import Store

Weights = Literal["best", "last"]


@contextmanager
def trained_net(checkpoint: Checkpoint, weights: Weights, store: Store) -> Iterator[Network]:
    """Within this, the run's classes are the user's own if unchanged, or else the store's copy.

    A net may not read its files until it is run, so one that reads any begins with the copy.
    """
    settings = checkpoint.settings
    copy = store.code / code_name(settings.code, settings.depends_on)
    own = [*reversed(folders.used), (Path(),)]
    places = (
        [(copy,), *own] if settings.depends_on else [*own, (copy,)] if settings.code else own[:1]
    )
    for place in places:
        with _importing_from(place, over_packages=place == (copy,)):
            try:
                network = _built(checkpoint, weights)
            except USERS_ERRORS as error:  # A user's class may raise anything.
                cause = str(error) if isinstance(error, UserError) else explained(error)
                continue
            yield network.eval()
            return
    trained_with = f" It was trained with the code in {copy}." * bool(settings.code)
    raise UserError(f"The run's net cannot be built. {cause}{trained_with}")


def _built(checkpoint: Checkpoint, weights: Weights) -> Network:
    built, recorded = [], checkpoint.settings.depends_on
    for name, _ in set(files_read_by(lambda: built.append(checkpoint.network(weights)))) - {
        *recorded
    }:
        if recorded:
            raise UserError(f"It reads {name}, which has changed since it was trained.")
    return built[-1]


@contextmanager
def _importing_from(place: tuple[Path, ...], *, over_packages: bool) -> Iterator[None]:
    before, path = list(folders.used), list(sys.path)
    folders.look_in(*place)
    sys.path[:0] = map(str, place) if over_packages else ()
    look_again()
    try:
        yield
    finally:
        if over_packages:
            folders.used[:], sys.path[:] = before, path
            look_again()
