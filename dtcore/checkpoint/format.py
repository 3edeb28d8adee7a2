"""A run's whole state after an epoch. The history is included, so one write saves everything."""

from __future__ import annotations

import hashlib
import io
import math
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from dtcore.build import build_network
from dtcore.checkpoint import migrate
from dtcore.config import Settings
from dtcore.config.migrate import is_current
from dtcore.config.parts import all_part_settings
from dtcore.files import atomic_write
from dtcore.networks import Network
from dtcore.networks.state_dicts import load_weights, tensors_in
from dtcore.results.records import EPOCH_COLUMNS, Epoch

FORMAT = 6
SAVING_SHARE = 1 / 30
"""The largest share of a run's time that saving may take, apart from the first and last save."""


class CheckpointError(ValueError):
    """A checkpoint that cannot be used. The message says why."""


class DamagedError(CheckpointError):
    """A truncated or corrupt checkpoint. After any other `CheckpointError`, it may be intact."""


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    settings: Settings
    history: tuple[Epoch, ...]
    last: dict[str, Any]
    best: dict[str, Any]
    """The weights of the last epoch that reached the top validation accuracy."""
    optimizer: dict[str, Any]
    """The state that the next update needs. A finished run keeps it, so it can train longer."""
    arithmetic: str = "float32"
    """The precision of training. Under `precision: auto`, a resumed run continues in it."""
    diverged: bool = False
    train_accuracy: float | None = None
    """The last weights' accuracy on a fixed sample of the training set, after the last epoch."""
    provenance: tuple[dict[str, Any], ...] = ()
    """Plain values, in which a caller may record where and how the epochs were trained."""
    imported: bool = False
    """Whether other code trained the run. If so, it has only its best weights, and no history."""

    @property
    def finished(self) -> bool:
        return self.imported or self.diverged or len(self.history) == self.settings.epochs

    @property
    def weights_id(self) -> str:
        """A hash of the weights, by which a stored record refers to its checkpoint."""
        digest = hashlib.sha256()
        for _, weight in tensors_in([self.last, self.best]):
            digest.update(weight.contiguous().view(-1).view(torch.uint8).numpy().data)
        return digest.hexdigest()[:16]

    def matches_settings(self, settings: Settings) -> bool:
        """Return whether these settings and the user's current code would train the same run."""
        stored, given = self.settings.flat(), settings.flat()
        compared = stored.keys() & given.keys() - {"recompute"}
        same_values = all(stored[name] == given[name] for name in compared)
        return same_values and self.settings.layout == settings.layout and self._code_is_unchanged()

    def _code_is_unchanged(self) -> bool:
        return is_current(self.settings.code, self.settings.classes)

    def network(self, weights: Literal["best", "last"] = "best") -> Network:
        if weights not in ("best", "last"):
            raise ValueError(f'weights is {weights!r}. Use "best" or "last".')
        if not self._code_is_unchanged():
            cause = "The run's classes were edited after it was trained."
            raise CheckpointError(f"{cause} Undo that, or use dtsweep.api.load_network.")
        network, state_dict = build_network(self.settings), getattr(self, weights)
        migrate.add_untied_blocks(network, state_dict)
        load_weights(network, state_dict)
        return network

    def save(self, path: Path) -> None:
        content = self.as_bytes()  # Writing with torch.save would hide why a write failed.
        with atomic_write(path) as file:
            file.write(content)

    def as_bytes(self) -> memoryview:
        plain = vars(self) | {
            "format": FORMAT,
            "settings": asdict(self.settings),
            "history": _columns(self.history),
        }
        buffer = io.BytesIO()
        torch.save(plain, buffer)
        return buffer.getbuffer()

    @classmethod
    def load(cls, path: str | Path) -> Checkpoint:
        return cls.from_bytes(Path(path).read_bytes(), path)

    @classmethod
    def from_bytes(cls, content: bytes | memoryview, path: str | Path) -> Checkpoint:
        """Read a checkpoint. `path` only names it in error messages."""
        if not _is_intact(content):
            raise DamagedError(f"{path} is damaged. Delete it to train the run again.")
        with suppress(Exception):  # A file from another release may raise anything.
            plain = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
            if (version := plain.pop("format")) < FORMAT:
                plain = migrate.upgrade(plain, version)
            settings = Settings(**plain.pop("settings"))
            if version <= FORMAT and dict(settings.of_parts).keys() <= all_part_settings().keys():
                history = tuple(Epoch.of(**row) for row in _rows(plain.pop("history")))
                return cls(settings=settings, history=history, **plain)
        cause = "is intact, but this version of dtsweep does not know its format."
        raise CheckpointError(f"{path} {cause} Keep it, and upgrade dtsweep to read it.")


class SavingSchedule:
    """Spaces saves out to stay within `SAVING_SHARE`, going by how long the last one took."""

    def __init__(self) -> None:
        self._due = 0.0

    def is_due(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.finished or time.monotonic() >= self._due

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._due = began + (time.monotonic() - began) / SAVING_SHARE


@contextmanager
def saving_on_schedule(
    save: Callable[[Checkpoint], object],
) -> Iterator[Callable[[Checkpoint], None]]:
    """Yield a function to call with every checkpoint, which saves on a `SavingSchedule`.

    The last checkpoint is always saved, even if training is interrupted.
    """
    unsaved: list[Checkpoint] = []
    schedule = SavingSchedule()

    def offer(checkpoint: Checkpoint) -> None:
        unsaved[:] = [checkpoint]
        if schedule.is_due(checkpoint):
            with schedule.timed():
                save(unsaved.pop())

    try:
        yield offer
    finally:
        if unsaved:
            save(unsaved.pop())


def _is_intact(content: bytes | memoryview) -> bool:
    """Verify the checksums of the zip file, which torch writes but does not check."""
    try:
        return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    except Exception:  # A truncated file raises many kinds of error.
        return False


def _columns(history: tuple[Epoch, ...]) -> dict[str, Tensor]:
    """Return the history as a tensor per column, which is far faster to save than its numbers.

    NaN stands for None, and infinity for a term that an epoch does not have.
    """
    columns = {name: [getattr(epoch, name) for epoch in history] for name in EPOCH_COLUMNS}
    for name in dict.fromkeys(name for epoch in history for name in epoch.terms):
        columns[name] = [epoch.terms.get(name, math.inf) for epoch in history]
    return {name: torch.from_numpy(np.array(columns[name], dtype=np.float64)) for name in columns}


def _rows(columns: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for values in zip(*(column.tolist() for column in columns.values()), strict=True):
        pairs = zip(columns, values, strict=True)
        row = {name: None if math.isnan(x) else x for name, x in pairs if x != math.inf}
        yield row | {"epoch": int(row["epoch"] or 0)}
