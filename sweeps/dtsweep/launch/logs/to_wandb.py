"""Logging to Weights & Biases, with one W&B run for each of ours, grouped by sweep."""

import hashlib
import os
import shutil
from pathlib import Path

import wandb

from dtcore.config import Settings
from dtsweep.launch.logs.base import LoggedRun, Logger, Point
from dtsweep.text.errors import UserError
from dtsweep.text.words import show


class WandB(Logger):
    def __init__(self, sweep: str, folder: Path) -> None:
        self.sweep, self.folder = sweep, folder
        self._runs: dict[str, wandb.Run] = {}
        self._defined_metrics: dict[str, set[str]] = {}
        # By default W&B takes over the terminal, logs the driver's machine as if the run were
        # there, and uploads the user's code and the command line, which may hold a secret.
        self._quiet = wandb.Settings(
            silent=True,
            console="off",
            x_disable_stats=True,
            x_disable_meta=True,
            disable_git=True,
            disable_code=True,
        )
        self.resumes = wandb.setup(self._quiet).settings.mode not in ("offline", "disabled")
        if self.resumes and not wandb.login(prompt=False):
            raise UserError("Run `wandb login` first, or set WANDB_MODE=offline.")

    def open(self, run: LoggedRun, settings: Settings) -> None:
        wandb_id = f"{run.id}-{hashlib.sha256(self.sweep.encode()).hexdigest()[:8]}"
        self._defined_metrics[run.id] = set()
        if not self.resumes:  # An offline run cannot be resumed, so it is written anew.
            for earlier in self.folder.glob(f"offline-run-*-{wandb_id}"):
                shutil.rmtree(earlier)
        self._runs[run.id] = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "dtsweep"),
            group=self.sweep,
            id=wandb_id,
            name=run.label,
            config={n: show(v) if isinstance(v, tuple) else v for n, v in settings.flat().items()},
            dir=self.folder.parent,
            resume="allow" if self.resumes else None,
            reinit="create_new",
            settings=self._quiet,
        )

    def write(self, run: LoggedRun, points: list[Point]) -> None:
        wandb_run, defined = self._runs[run.id], self._defined_metrics[run.id]
        for point in points:
            for name in point.values.keys() - defined:
                wandb_run.define_metric(name, step_metric=point.axis)
                defined.add(name)
            wandb_run.log({point.axis: point.step, **point.values})

    def close(self, run_id: str) -> None:
        self._runs.pop(run_id).finish()
