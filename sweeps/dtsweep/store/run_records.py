"""The JSON records of a run. Their fields are stored keys, so renaming one needs a migration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from dtcore.config import Settings
from dtcore.results.records import Epoch
from dtsweep.user_code.recording.inputs import joined

Weights = Literal["best", "last"] | int
"""Which of a run's weights to use. A number means the weights after that many epochs."""


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A stretch of training in one place, from `first_epoch` until the next segment begins."""

    first_epoch: int
    started: str
    node: str
    device: str
    gpus_assigned: tuple[str, ...]
    threads: int
    precision: str
    versions: dict[str, str]
    commit: str | None
    warnings: tuple[str, ...]
    workers: int = 1
    micro_batch: int | None = None
    """The most examples that a process took at once, if that was recorded."""
    compiled: bool = False
    repeatable: bool = True


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What is known about an imported run, which upstream's code trained."""

    name: str
    val_accuracy: float | None


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """The facts in a checkpoint other than its weights, so that reading them needs no torch."""

    settings: Settings
    state: Literal["partial", "complete", "diverged"]
    history: tuple[Epoch, ...]
    train_accuracy: float | None
    segments: tuple[Segment, ...]
    origin: Origin | None = None
    """Only an imported run has an origin. Such a run has no history and no segments."""
    can_go_on: bool = False
    """Whether the run is complete and still has its optimizer's state, so that it can train on."""
    weights_id: str | None = None
    """The id of the weights that this record describes. Older records have none."""

    @property
    def val_accuracy(self) -> float | None:
        return (self.origin or self.history[-1]).val_accuracy

    @property
    def best_fit(self) -> float | None:
        """The training accuracy, or the best validation accuracy if late epochs did harm."""
        scores = (self.train_accuracy, *(epoch.val_accuracy for epoch in self.history))
        return max((score for score in scores if score is not None), default=None)

    @property
    def best_epoch(self) -> int | None:
        """The number of epochs after which the run had its best weights."""
        validated = [epoch for epoch in self.history if epoch.val_accuracy is not None]
        scores = [(epoch.val_accuracy, epoch.epoch + 1) for epoch in validated]
        return max(scores)[1] if scores else None

    def epoch_of(self, weights: Weights) -> int | None:
        if isinstance(weights, int):
            return weights
        return self.best_epoch if weights == "best" else self.epochs_done

    @property
    def epochs_done(self) -> int:
        return self.settings.epochs if self.origin else len(self.history)

    @property
    def seconds(self) -> float:
        return sum(epoch.seconds for epoch in self.history)


@dataclass(frozen=True, kw_only=True)
class Footprint:
    """What a run of a user's code depended on, beyond what is in its id."""

    first_losses: tuple[float | None, ...]
    """The losses of a short, fixed training on two examples, or none if that was impossible."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The hash of each file first read during training, by its path from the code's folder."""

    def has_losses(self, losses: Sequence[float | None]) -> bool:
        """Compare losses with a tolerance, because another CPU may round them differently."""
        pairs = zip(self.first_losses, losses, strict=False)
        return all(math.isclose(a or 0, b or 0, rel_tol=1e-4, abs_tol=1e-7) for a, b in pairs)

    def with_inputs(self, inputs: dict[str, str]) -> "Footprint":
        return replace(self, inputs=joined(self.inputs, inputs))

    def contradicts(self, other: "Footprint") -> bool:
        shared = self.inputs.keys() & other.inputs.keys()
        inputs_differ = any(self.inputs[path] != other.inputs[path] for path in shared)
        return inputs_differ or not self.has_losses(other.first_losses)


@dataclass(frozen=True, kw_only=True)
class Failure:
    error: str
    node: str | None
    time: str
