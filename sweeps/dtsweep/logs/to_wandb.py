"""Weights & Biases, with a run for each of ours, grouped by the sweep."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import wandb

from dtsweep.errors import UserError
from dtsweep.logs.base import LoggedRun, Logger, Plain, Point


class WandB(Logger):
    def __init__(self, sweep: str, folder: Path) -> None:
        super().__init__(sweep, folder)
        self._runs: dict[str, wandb.Run] = {}
        # It would take over the terminal, and log the driver's machine as if the run were there.
        self._quiet = wandb.Settings(silent=True, console="off", x_disable_stats=True)
        self._online = wandb.setup(self._quiet).settings.mode not in ("offline", "disabled")
        if self._online and not wandb.login(prompt=False):
            raise UserError("Run `wandb login` first, or set WANDB_MODE=offline.")

    def open(self, run: LoggedRun, settings: Mapping[str, Plain]) -> None:
        self._runs[run.id] = opened = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "dtsweep"),
            group=self.sweep,
            id=f"{run.id}-{hashlib.sha256(self.sweep.encode()).hexdigest()[:8]}",
            name=run.label,
            config=dict(settings),
            dir=self.folder.parent,
            resume="allow" if self._online else None,
            reinit="create_new",
            settings=self._quiet,
        )
        opened.define_metric("*", step_metric="epoch")
        for kind in ("accuracy", "position_accuracy"):
            for evaluation in run.evaluations:
                opened.define_metric(f"{kind}/{evaluation.name}", step_metric="iteration")

    def write(self, run: LoggedRun, points: list[Point]) -> None:
        for point in points:
            self._runs[run.id].log({point.axis: point.step, **point.values})

    def close(self, run_id: str) -> None:
        self._runs.pop(run_id).finish()
