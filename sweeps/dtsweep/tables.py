"""A sweep's results as tables. The report and the exports are both made from these."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd

from dtcore.config import Settings
from dtcore.history import Epoch
from dtsweep.intervals import Floats, interval
from dtsweep.records import Cell, Evaluation, Score, Sweep
from dtsweep.status import Trial, trials_of
from dtsweep.store import Store
from dtsweep.winners import winners
from dtsweep.words import show

SETTINGS = [field.name for field in fields(Settings)]
STATISTICS = [
    *("peak", "peak_low", "peak_high", "peak_iteration"),
    *("final", "final_low", "final_high"),
]


@dataclass(frozen=True, kw_only=True)
class Group:
    """One evaluation of one cell: runs that differ in the seed and in nothing else."""

    cell: Cell
    evaluation: Evaluation
    trials: list[Trial]

    @cached_property
    def curves(self) -> Floats:
        """`[seeds, iterations]`, of the seeds that have been measured."""
        name = self.evaluation.name
        return np.array([t.measured[name].accuracy for t in self.trials if name in t.measured])

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """`peak` is the mean of each seed's own peak. A seed that solves nothing peaks nowhere."""
        if not len(self.curves):
            return dict.fromkeys(STATISTICS)
        scores = np.column_stack([self.curves.max(axis=1), self.curves[:, -1]])
        (peak, final), (low, high) = scores.mean(axis=0).round(12), interval(scores)
        peaks_at = self.curves.argmax(axis=1)[scores[:, 0] > 0] + 1
        when = median_low(peaks_at.tolist()) if len(peaks_at) else None
        values = (peak, low[0], high[0], when, final, low[1], high[1])
        return dict(zip(STATISTICS, values, strict=True))

    def count(self, state: str) -> int:
        return sum(trial.state == state for trial in self.trials)


class Results:
    """A sweep as the store has it now. It need not have finished."""

    def __init__(self, sweep: Sweep, store: Store) -> None:
        self.sweep, self.store = sweep, store
        self._by_cell = [(cell, trials_of([cell], store)) for cell in sweep.cells]
        self.trials = [trial for _, trials in self._by_cell for trial in trials]

    @cached_property
    def groups(self) -> list[Group]:
        """A search's samples have none: they are in `samples`, and its finalists are here."""
        return [
            Group(cell=cell, evaluation=evaluation, trials=trials)
            for cell, trials in self._by_cell
            if cell.stage != "search"
            for evaluation in cell.evaluations
        ]

    @cached_property
    def panels(self) -> dict[str, list[Group]]:
        """The groups by their evaluation's name. The last is the headline."""
        panels = defaultdict(list)
        for group in self.groups:
            panels[group.evaluation.name].append(group)
        return dict(panels)

    @cached_property
    def winners(self) -> list[Cell]:
        return winners(self.sweep.cells, self.store)

    def runs(self) -> pd.DataFrame:
        rows = []
        for trial in self.trials:
            record, cell = trial.record, trial.cell
            stint = record.stints[-1] if record else None
            rows.append(
                [
                    *(trial.run_id, cell.arm, cell.label, cell.stage, trial.state),
                    *_shown(cell.settings_at(trial.seed), SETTINGS),
                    trial.epochs_done,
                    record and record.train_accuracy,
                    record and record.history[-1].val_accuracy,
                    record and record.seconds,
                    trial.node,
                    *((stint.device, stint.precision) if stint else (None, None)),
                    trial.failure and trial.failure.error,
                ]
            )
        head = ["run_id", "arm", "cell", "stage", "state"]
        tail = ["epochs_done", "train_accuracy", "val_accuracy", "train_seconds", "node", "device"]
        return _frame(rows, [*head, *SETTINGS, *tail, "actual_precision", "error"])

    def curves(self) -> pd.DataFrame:
        rows = [
            [
                *(trial.run_id, trial.cell.arm, trial.cell.label, trial.seed),
                *(evaluation.name, _data(evaluation), iteration, accuracy, by_position),
                evaluation.selection.count,
            ]
            for trial in self.trials
            for evaluation in trial.cell.evaluations
            if (measured := trial.measured.get(evaluation.name))
            for iteration, (accuracy, by_position) in enumerate(
                zip(measured.accuracy, measured.position_accuracy, strict=True), start=1
            )
        ]
        head = ["run_id", "arm", "cell", "seed", "evaluation", "data"]
        return _frame(rows, [*head, "iteration", "accuracy", "position_accuracy", "examples"])

    def history(self) -> pd.DataFrame:
        records = {trial.run_id: trial.record for trial in self.trials if trial.record}
        rows = [
            [run_id, *vars(epoch).values()]
            for run_id, record in records.items()
            for epoch in record.history
        ]
        return _frame(rows, ["run_id", *(field.name for field in fields(Epoch))])

    def summary(self) -> pd.DataFrame:
        varied = self.sweep.varied()
        rows = [
            [
                *(group.cell.arm, group.cell.label, *_shown(group.cell.settings, varied)),
                *(group.evaluation.name, _data(group.evaluation), len(group.curves)),
                group.count("diverged"),
                len(group.trials) - len(group.curves) - group.count("diverged"),
                *group.statistics.values(),
            ]
            for group in self.groups
        ]
        counts = ["seeds", "diverged", "unfinished"]
        return _frame(rows, ["arm", "cell", *varied, "evaluation", "data", *counts, *STATISTICS])

    def samples(self) -> pd.DataFrame:
        """A search's samples. `objective` is the last one measured, after `epochs` epochs."""
        sampled = [(c, c.sample, t) for c, t in self._by_cell if c.sample and c.stage == "search"]
        names = list(dict.fromkeys(name for _, sample, _ in sampled for name in sample.parameters))
        rows = []
        for cell, sample, trials in sampled:
            drawn = dict(
                zip(sample.parameters, _shown(cell.settings, sample.parameters), strict=True)
            )
            score: Score | None = None if sample.state == "diverged" else sample.score
            epochs = max(sample.scores, default=0)
            ended = sample.state in ("complete", "pruned")
            rows.append(
                [
                    *(cell.arm, cell.place, sample.number, sample.state),
                    *(drawn.get(name) for name in names),
                    *((score.accuracy, score.position_accuracy) if score else (None, None)),
                    epochs,
                    sum(epochs if ended else trial.epochs_done for trial in trials),
                ]
            )
        tail = ["objective", "position_accuracy", "epochs", "epochs_spent"]
        return _frame(rows, ["arm", "study", "sample", "state", *names, *tail])


def _shown(settings: Settings, names: Sequence[str]) -> list[Any]:
    values = (getattr(settings, name) for name in names)
    return [show(value) if isinstance(value, tuple) else value for value in values]


def _data(evaluation: Evaluation) -> int | str:
    data = evaluation.selection.data
    return data if isinstance(data, int) else show(data)


def _frame(rows: list[list[Any]], columns: list[str]) -> pd.DataFrame:
    """A column of whole numbers stays whole where some are missing."""
    frame = pd.DataFrame(rows, columns=columns)
    for index, name in enumerate(columns):
        if frame[name].hasnans and {type(row[index]) for row in rows} == {int, type(None)}:
            frame[name] = pd.array([row[index] for row in rows], dtype="Int64")
    return frame
