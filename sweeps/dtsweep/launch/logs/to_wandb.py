"""Weights & Biases, with a run for each of ours, grouped by the sweep."""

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
        super().__init__(sweep, folder)
        self._runs: dict[str, wandb.Run] = {}
        self._defined: dict[str, set[str]] = {}
        # It would take over the terminal, and log the driver's machine as if the run were there.
        # It would also send the command, which may have a key, and the user's code.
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
        own_id = f"{run.id}-{hashlib.sha256(self.sweep.encode()).hexdigest()[:8]}"
        self._defined[run.id] = set()
        for part in () if self.resumes else self.folder.glob(f"offline-run-*-{own_id}"):
            shutil.rmtree(part)  # An offline run cannot be resumed, so it is written anew.
        self._runs[run.id] = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "dtsweep"),
            group=self.sweep,
            id=own_id,
            name=run.label,
            config={n: show(v) if isinstance(v, tuple) else v for n, v in settings.flat().items()},
            dir=self.folder.parent,
            resume="allow" if self.resumes else None,
            reinit="create_new",
            settings=self._quiet,
        )

    def write(self, run: LoggedRun, points: list[Point]) -> None:
        opened, defined = self._runs[run.id], self._defined[run.id]
        for point in points:
            for name in point.values.keys() - defined:
                opened.define_metric(name, step_metric=point.axis)
                defined.add(name)
            opened.log({point.axis: point.step, **point.values})

    def close(self, run_id: str) -> None:
        self._runs.pop(run_id).finish()
