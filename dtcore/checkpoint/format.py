"""A run's whole state after an epoch. It holds the history too, so one write saves it all."""

from __future__ import annotations

import hashlib
import io
import math
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from dtcore.build import build_network, load_weights
from dtcore.checkpoint import migrate
from dtcore.config import Settings
from dtcore.config.migrate import is_current
from dtcore.config.parts import all_our_settings
from dtcore.files import replacing
from dtcore.networks import Network
from dtcore.results.records import EPOCH_COLUMNS, Epoch

FORMAT = 6
SAVING_SHARE = 1 / 30
"""The most of a run's time that saving takes, apart from its first and its last save."""


class CheckpointError(ValueError):
    """A checkpoint that cannot be used. The message says why."""


class DamagedError(CheckpointError):
    """One that is cut short or corrupt. Any other that cannot be used may still be sound."""


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    settings: Settings
    history: tuple[Epoch, ...]
    last: dict[str, Tensor]
    best: dict[str, Tensor]
    """The weights of the last epoch that reached the top validation accuracy."""
    optimizer: dict[str, Any]
    """With what else an update carries on. A finished run keeps it, to be trained longer."""
    arithmetic: str = "float32"
    """The precision that it was trained in, which `auto` then keeps to."""
    diverged: bool = False
    train_accuracy: float | None = None
    """Of the last weights on a fixed sample of the training set, once all epochs are done."""
    provenance: tuple[dict[str, Any], ...] = ()
    """Plain values, in which a caller may record where and how the epochs were trained."""
    imported: bool = False
    """Trained by other code. It has its best weights alone, and no history."""

    @property
    def finished(self) -> bool:
        return self.imported or self.diverged or len(self.history) == self.settings.epochs

    @property
    def weights_id(self) -> str:
        """A hash of its weights, by which a record names the checkpoint that it describes."""
        whole = hashlib.sha256()
        for weight in (*self.last.values(), *self.best.values()):
            whole.update(weight.contiguous().view(-1).view(torch.uint8).numpy().data)
        return whole.hexdigest()[:16]

    def is_of(self, settings: Settings) -> bool:
        """Whether these settings, with the user's code as it is now, would train the same run."""
        own, given = self.settings.flat(), settings.flat()
        alike = all(own[name] == given[name] for name in own.keys() & given.keys() - {"recompute"})
        return alike and self.settings.layout == settings.layout and self.has_its_code()

    def has_its_code(self) -> bool:
        """Whether the user's classes are now as they were when it was trained."""
        return is_current(self.settings.code, self.settings.classes)

    def network(self, weights: Literal["best", "last"] = "best") -> Network:
        if weights not in ("best", "last"):
            raise ValueError(f'weights is {weights!r}. Use "best" or "last".')
        if not self.has_its_code():
            cause = "The run's classes were edited after it was trained."
            raise CheckpointError(f"{cause} Undo that, or use dtsweep.api.load_network.")
        network, chosen = build_network(self.settings), getattr(self, weights)
        migrate.untie(network, chosen)
        load_weights(network, chosen)
        return network

    def save(self, path: Path) -> None:
        content = self.as_bytes()  # torch's own writer would hide the reason why a write failed.
        with replacing(path) as file:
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
        """`path` is where they came from, for errors."""
        if not _is_whole(content):
            raise DamagedError(f"{path} is damaged. Delete it to train the run anew.")
        with suppress(Exception):  # What another release wrote may raise anything.
            plain = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
            if (version := plain.pop("format")) < FORMAT:
                plain = migrate.checkpoint(plain, version)
            settings = Settings(**plain.pop("settings"))
            if version <= FORMAT and dict(settings.of_parts).keys() <= all_our_settings().keys():
                history = tuple(Epoch.of(**row) for row in _rows(plain.pop("history")))
                return cls(settings=settings, history=history, **plain)
        cause = "is whole, but not of a kind that this dtsweep knows."
        raise CheckpointError(f"{path} {cause} Keep it, and upgrade dtsweep to read it.")


class SavingSchedule:
    """Allows saves as often as `SAVING_SHARE` does, from how long the last one took."""

    def __init__(self) -> None:
        self._due = 0.0

    def wants(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.finished or time.monotonic() >= self._due

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._due = began + (time.monotonic() - began) / SAVING_SHARE


@contextmanager
def saving(save: Callable[[Checkpoint], object]) -> Iterator[Callable[[Checkpoint], None]]:
    """Yield a function to give every checkpoint to. It saves on a `SavingSchedule`.

    The last one is always saved, even if training is interrupted.
    """
    unsaved: list[Checkpoint] = []
    schedule = SavingSchedule()

    def keep(checkpoint: Checkpoint) -> None:
        unsaved[:] = [checkpoint]
        if schedule.wants(checkpoint):
            with schedule.timed():
                save(unsaved.pop())

    try:
        yield keep
    finally:
        if unsaved:
            save(unsaved.pop())


def _is_whole(content: bytes | memoryview) -> bool:
    """torch writes a zip file, but does not check its sums."""
    try:
        return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    except Exception:  # A cut file raises many kinds.
        return False


def _columns(history: tuple[Epoch, ...]) -> dict[str, Tensor]:
    """One tensor is far quicker to save than its numbers are.

    NaN stands for None, and infinity for a term that an epoch does not have.
    """
    lists = {name: list(map(attrgetter(name), history)) for name in EPOCH_COLUMNS}
    for name in dict.fromkeys(name for epoch in history for name in epoch.terms):
        lists[name] = [epoch.terms.get(name, math.inf) for epoch in history]
    return {name: torch.from_numpy(np.array(own, dtype=np.float64)) for name, own in lists.items()}


def _rows(columns: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for values in zip(*(column.tolist() for column in columns.values()), strict=True):
        given = (pair for pair in zip(columns, values, strict=True) if pair[1] != math.inf)
        row = {name: None if math.isnan(value) else value for name, value in given}
        yield row | {"epoch": int(row["epoch"] or 0)}
