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

PROJECT = "dtsweep"
MOST_DELETIONS = 100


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
        account = wandb.setup(self._quiet).settings
        self._is_online = account.mode not in ("offline", "disabled")
        if self._is_online and not wandb.login(prompt=False):
            raise UserError("Run `wandb login` first, or set WANDB_MODE=offline.")
        self._project = os.environ.get("WANDB_PROJECT", PROJECT)
        place = account.mode, self._project, account.entity, account.base_url
        if place != ("online", PROJECT, None, wandb.Settings().base_url):
            self.destination = _short_hash(repr(place))

    def open(self, run: LoggedRun, settings: Settings) -> bool:
        first_id = f"{run.id}-{_short_hash(self.sweep)}"
        self._defined_metrics[run.id] = set()
        if not self._is_online:  # An offline run cannot be resumed, so it is written anew.
            for earlier in self.folder.glob(f"offline-run-*-{first_id}"):
                shutil.rmtree(earlier)
        for wandb_id in (first_id, *(f"{first_id}-{n}" for n in range(2, MOST_DELETIONS + 2))):
            try:
                self._runs[run.id] = self._init(run, settings, wandb_id)
                return self._is_online and self._runs[run.id].resumed
            except wandb.Error as error:
                if "deleted" not in str(error):  # W&B never again accepts a deleted run's id.
                    raise
        raise UserError(f"The run {run.label} has been deleted there {MOST_DELETIONS} times.")

    def _init(self, run: LoggedRun, settings: Settings, wandb_id: str) -> wandb.Run:
        return wandb.init(
            project=self._project,
            group=self.sweep,
            id=wandb_id,
            name=run.label,
            config={n: show(v) if isinstance(v, tuple) else v for n, v in settings.flat().items()},
            dir=self.folder.parent,
            resume="allow" if self._is_online else None,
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


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
