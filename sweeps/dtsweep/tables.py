"""A sweep's results as tables. The report and the exports are both made from these."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import zip_longest
from statistics import fmean, median_low
from typing import Any

import numpy as np
import pandas as pd

from dtcore.config import Settings
from dtcore.curve import Level
from dtcore.history import Epoch
from dtsweep.intervals import Floats, interval
from dtsweep.records import Cell, Evaluation, Measured, Score, Sweep
from dtsweep.status import Trial, trials_of
from dtsweep.store import Store
from dtsweep.winners import winners
from dtsweep.words import show

SETTINGS = [field.name for field in fields(Settings)]
PLACE = ["run_id", "arm", "cell", "seed", "evaluation", "data"]
STATISTICS = [
    *("peak", "peak_low", "peak_high", "peak_iteration"),
    *("final", "final_low", "final_high", "steps", "bits"),
]


@dataclass(frozen=True, kw_only=True)
class Group:
    """One evaluation of one cell: runs that differ in the seed and in nothing else."""

    cell: Cell
    evaluation: Evaluation
    trials: list[Trial]
    sweep: str | None = None
    """Its sweep's name, where it stands beside the groups of others."""

    @property
    def label(self) -> str:
        return f"{self.sweep}: {self.cell.label}" if self.sweep else self.cell.label

    @cached_property
    def measured(self) -> list[Measured]:
        """Of the seeds that have been."""
        name = self.evaluation.name
        return [trial.measured[name] for trial in self.trials if name in trial.measured]

    @cached_property
    def curves(self) -> Floats:
        """`[seeds, iterations]`."""
        return np.array([measured.accuracy for measured in self.measured])

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """`peak` is the mean of each seed's own peak. A seed that solves nothing peaks nowhere."""
        if not len(self.curves):
            return dict.fromkeys(STATISTICS)
        scores = np.column_stack([self.curves.max(axis=1), self.curves[:, -1]])
        (peak, final), (low, high) = scores.mean(axis=0).round(12), interval(scores)
        peaks_at = self.curves.argmax(axis=1)[scores[:, 0] > 0] + 1
        when = median_low(peaks_at.tolist()) if len(peaks_at) else None
        steps = fmean(measured.steps_taken[-1] for measured in self.measured)
        bits = [measured.bits[-1] for measured in self.measured if measured.bits]
        values = (peak, low[0], high[0], when, final, low[1], high[1], steps)
        return dict(zip(STATISTICS, (*values, fmean(bits) if bits else None), strict=True))

    def count(self, state: str) -> int:
        return sum(trial.state == state for trial in self.trials)


def extra_statistics(groups: Sequence[Group]) -> list[str]:
    """Those that are worth a column only under ACT, or for text."""
    measured = [each for group in groups for each in group.measured]
    return [name for name in ("steps", "bits") if any(getattr(each, name) for each in measured)]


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
            [*place, iteration, accuracy, by_position, evaluation.selection.count, steps, bits]
            for place, evaluation, each in self._measurements()
            for iteration, (accuracy, by_position, steps, bits) in enumerate(
                zip_longest(
                    each.accuracy, each.position_accuracy, each.steps_taken, each.bits or ()
                ),
                start=1,
            )
        ]
        tail = ["iteration", "accuracy", "position_accuracy", "examples", "steps", "bits"]
        return _frame(rows, [*PLACE, *tail])

    def difficulty(self) -> pd.DataFrame:
        rows = [
            [*place, *vars(level).values()]
            for place, _, measured in self._measurements()
            for level in measured.levels
        ]
        return _frame(rows, [*PLACE, *(field.name for field in fields(Level))])

    def _measurements(self) -> Iterator[tuple[list[Any], Evaluation, Measured]]:
        for trial in self.trials:
            run = (trial.run_id, trial.cell.arm, trial.cell.label, trial.seed)
            for evaluation in trial.cell.evaluations:
                if measured := trial.measured.get(evaluation.name):
                    yield [*run, evaluation.name, _data(evaluation)], evaluation, measured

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
