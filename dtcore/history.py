"""What is recorded of each epoch."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Epoch:
    """In the epoch that diverged, whatever was not finite or not measured is None."""

    epoch: int
    """Counted from 0, as `lr_milestones` are."""
    loss: float | None
    grad_norm: float | None
    """The mean over updates, before clipping."""
    lr: float
    val_accuracy: float | None
    seconds: float
    steps: float | None = None
    """Under ACT, the mean number on a token."""
    tau: float | None = None
    """Under ACT, as the epoch ended."""
