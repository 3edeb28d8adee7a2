"""A run's whole state after an epoch. It holds the history too, so one write saves it all."""

from __future__ import annotations

import io
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.files import replacing
from dtcore.networks import Network, build_network
from dtcore.results import Epoch

FORMAT = 3
"""Earlier formats lack some settings and fields, and open with their defaults."""


class CheckpointError(ValueError):
    """A checkpoint that cannot be used. The message says why."""


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    settings: Settings
    history: tuple[Epoch, ...]
    last: dict[str, Tensor]
    best: dict[str, Tensor]
    """The weights of the last epoch that reached the top validation accuracy."""
    optimizer: dict[str, Any]
    """Empty once the run has finished."""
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

    def network(self, weights: Literal["best", "last"] = "best") -> Network:
        network = build_network(self.settings)
        network.load_state_dict(self.best if weights == "best" else self.last)
        return network

    def save(self, path: Path) -> None:
        plain = vars(self) | {
            "format": FORMAT,
            "settings": asdict(self.settings),
            "history": [asdict(epoch) for epoch in self.history],
        }
        buffer = io.BytesIO()  # torch's own writer would hide the reason why a write failed.
        torch.save(plain, buffer)
        with replacing(path) as file:
            file.write(buffer.getbuffer())

    @classmethod
    def load(cls, path: str | Path) -> Checkpoint:
        content = io.BytesIO(Path(path).read_bytes())
        try:
            plain = torch.load(content, map_location="cpu", weights_only=True)
            version = plain.pop("format")
            if version <= FORMAT:
                plain["settings"] = Settings(**plain["settings"])
                plain["history"] = tuple(Epoch(**epoch) for epoch in plain["history"])
                return cls(**plain)
        except Exception as error:  # A cut file raises almost anything from within torch.
            raise CheckpointError(f"{path} is damaged. Delete it to train the run anew.") from error
        raise CheckpointError(f"{path} has format {version}. Upgrade dtsweep to read it.")
