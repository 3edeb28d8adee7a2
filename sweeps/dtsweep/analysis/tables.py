"""A sweep's results as tables. The report and the exports are both made from these."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from itertools import zip_longest
from statistics import fmean
from typing import Any

import pandas as pd

from dtcore.config import Settings
from dtcore.problems.difficulty import Size
from dtcore.results.records import EPOCH_COLUMNS, Level, Restarted
from dtsweep.analysis.comparisons import COLUMNS, ComparisonSet
from dtsweep.analysis.groups import Group
from dtsweep.analysis.overlap_names import with_honest_names
from dtsweep.analysis.verdicts import mean_interval, success_interval
from dtsweep.search.pareto import pareto_front
from dtsweep.search.winners import winners
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.schema import Report
from dtsweep.store.records import (
    Candidate,
    Cell,
    Evaluation,
    EvaluationResult,
    Finalist,
    Measurement,
    Sample,
    Sweep,
)
from dtsweep.store.status import Trial, trials_of
from dtsweep.store.store import Store
from dtsweep.text.words import show

PLACE = ["run_id", "arm", "cell", "seed", "evaluation", "data"]
SUMMARY_COLUMNS = [
    *("seeds", "diverged", "unfinished", "mean", "sd", "mean_low", "mean_high"),
    *("succeeded", "success_low", "success_high", "solved_at", "peak", "peak_iteration"),
    *("steps", "bits", "iterations", "cut_short", "seen"),
    *("fitted_seeds", "fitted_mean", "fitted_peak", "parameters", "train_flops"),
]


class Results:
    """A sweep as the store has it now. It need not have finished."""

    def __init__(self, sweep: Sweep, store: Store) -> None:
        self.store, self.ancestry = store, Ancestry(store)
        self.by_cell = with_honest_names([(cell, trials_of([cell], store)) for cell in sweep.cells])
        self.sweep = replace(sweep, cells=tuple(cell for cell, _ in self.by_cell))
        self.trials = [trial for _, trials in self.by_cell for trial in trials]

    def retold(self, sweep: Sweep, reworded: Callable[[Any], Any]) -> "Results":
        """The same results in other words. `reworded` is applied to each record and failure."""

        def retold(trial: Trial, cell: Cell) -> Trial:
            record, failure = reworded((trial.record, trial.failure))
            return replace(trial, cell=cell, record=record, failure=failure)

        if sweep == self.sweep:
            return self
        other = object.__new__(Results)
        other.store, other.ancestry, other.sweep = self.store, self.ancestry, sweep
        pairs = zip(sweep.cells, self.by_cell, strict=True)
        other.by_cell = [(cell, [retold(t, cell) for t in own]) for cell, (_, own) in pairs]
        other.trials = [trial for _, trials in other.by_cell for trial in trials]
        return other

    @cached_property
    def groups(self) -> list[Group]:
        """A search's samples have none: they are in `samples`, and its finalists are here."""
        return [
            Group(
                cell=cell, evaluation=evaluation, trials=_tested_by(evaluation, trials), roots=own
            )
            for cell, trials in self.by_cell
            if not isinstance(cell, Candidate)
            for own in [self._roots(cell)]
            for evaluation in cell.evaluations
        ]

    def _roots(self, cell: Cell) -> tuple[str, ...]:
        tuned = (cell.settings_at(seed) for seed in cell.runs if seed in cell.parents)
        return tuple(filter(None, map(self.ancestry.root, tuned)))

    @cached_property
    def margin(self) -> float:
        return Report.model_validate(self.sweep.spec.get("report") or {}).margin

    @cached_property
    def panels(self) -> dict[str, list[Group]]:
        """The groups by their evaluation's name, in the spec's order."""
        panels = defaultdict(list)
        for group in self.groups:
            panels[group.evaluation.name].append(group)
        return dict(panels)

    @cached_property
    def winners(self) -> list[Finalist]:
        return winners(self.sweep.finalists, self.store)

    @cached_property
    def studies(self) -> dict[str, list[tuple[Candidate, Sample]]]:
        """A search's samples, by the place of their study."""
        found = defaultdict(list)
        for cell in self.sweep.candidates:
            found[cell.place].append((cell, cell.sample))
        return found

    @cached_property
    def fronts(self) -> dict[str, list[Candidate]]:
        """The Pareto front of each study that has a cost."""
        return {
            place: pareto_front([cell for cell, _ in samples])
            for place, samples in self.studies.items()
            if samples[0][1].cost
        }

    def contends(self, group: Group) -> bool:
        """Whether it is compared. Comparing a search's losing finalists would tune on the test."""
        return not group.cell.sample or any(group.cell is winner for winner in self.winners)

    def contest(self, evaluation: str) -> ComparisonSet:
        groups = list(filter(self.contends, self.panels[evaluation]))
        return ComparisonSet(groups, self.sweep.baseline, None, self.sweep.looks, self.margin)

    def runs(self) -> pd.DataFrame:
        rows, settings = [], self.sweep.setting_names()
        for trial in self.trials:
            record, cell, segment = trial.record, trial.cell, trial.segment
            rows.append(
                [
                    *(trial.run_id, cell.arm, cell.name, cell.stage, trial.state),
                    *_shown(cell.settings_at(trial.seed), settings),
                    trial.known_seed,
                    trial.epochs_done,
                    record and record.train_accuracy,
                    record and record.val_accuracy,
                    record.seconds if record and segment else None,
                    trial.node,
                    *(
                        (segment.device, segment.threads, segment.precision)
                        if segment
                        else [None] * 3
                    ),
                    trial.failure and trial.failure.error,
                    cell.net.parameters,
                    record and record.best_epoch,
                    next((m.flops.training for m in trial.measured.values() if m.flops), None),
                ]
            )
        head = ["run_id", "arm", "cell", "stage", "state"]
        tail = ["epochs_done", "train_accuracy", "val_accuracy", "train_seconds", "node", "device"]
        tail += ["threads", "actual_precision", "error", "parameters", "best_epoch", "train_flops"]
        return _frame(rows, [*head, *settings, "seed", *tail])

    def curves(self) -> pd.DataFrame:
        rows, records = [], {trial.run_id: trial.record for trial in self.trials}
        for place, test, each in self._measurements():
            record, examples = records[place[0]], test.selection.count - each.left_out or None
            epoch = record.epoch_of(test.checkpoint) if record else None
            for count, columns in _by_restarts(each):
                flops = (
                    [count * each.flops.after(n) for n in each.steps_taken] if each.flops else ()
                )
                points = zip_longest(each.iterations, *columns, flops)
                rows += [[*place, *p[:3], examples, *p[3:-1], count, p[-1], epoch] for p in points]
        tail = ["iteration", "accuracy", "position_accuracy", "examples", "steps", "bits"]
        return _frame(rows, [*PLACE, *tail, "ceiling", "restarts", "flops", "epoch"])

    def difficulty(self) -> pd.DataFrame:
        rows = [
            [*place, *vars(level).values()]
            for place, _, measured in self._measurements()
            for level in measured.levels
        ]
        return _frame(rows, [*PLACE, *(field.name for field in fields(Level))])

    def misses(self) -> pd.DataFrame:
        rows = [
            [*place, *miss]
            for place, _, measured in self._measurements()
            for miss in measured.misses
        ]
        return _frame(rows, [*PLACE, "example", "wrong_positions"])

    def metrics(self) -> pd.DataFrame:
        rows = [
            [*place[:-1], iteration, name, value]
            for place, _, measured in self._measurements()
            for name, values in measured.metrics.items()
            for iteration, value in zip(measured.iterations, values, strict=True)
        ]
        return _frame(rows, [*PLACE[:-1], "iteration", "metric", "value"])

    def probes(self) -> pd.DataFrame:
        rows = [
            [
                *(trial.run_id, trial.cell.arm, trial.cell.name, trial.known_seed),
                *(probe.name, probe.options.kind, _data(probe), x, metric, value),
            ]
            for trial in self.trials
            for probe in trial.cell.probes
            if (probed := trial.probed.get(probe.name))
            for metric, values in probed.readings.metrics.items()
            for x, value in zip(probed.readings.x, values, strict=True)
        ]
        return _frame(rows, [*PLACE[:4], "probe", "kind", "data", "x", "metric", "value"])

    def _measurements(self) -> Iterator[tuple[list[Any], Evaluation, EvaluationResult]]:
        for trial in self.trials:
            run = (trial.run_id, trial.cell.arm, trial.cell.name, trial.known_seed)
            for evaluation in trial.cell.evaluations:
                if measured := trial.measured.get(evaluation.name):
                    yield [*run, evaluation.name, _data(evaluation)], evaluation, measured

    def history(self) -> pd.DataFrame:
        records = {trial.run_id: trial.record for trial in self.trials if trial.record}
        terms = (
            name for each in records.values() for epoch in each.history for name in epoch.terms
        )
        columns = [*EPOCH_COLUMNS, *dict.fromkeys(terms)]
        rows = [
            [run_id, *map(epoch.columns.get, columns)]
            for run_id, record in records.items()
            for epoch in record.history
        ]
        return _frame(rows, ["run_id", *columns])

    def summary(self) -> pd.DataFrame:
        varied = self.sweep.varied()
        rows = [
            [
                *(group.cell.arm, group.cell.name, *_shown(group.cell.settings, varied)),
                *(group.evaluation.name, _data(group.evaluation), *_summarised(group)),
            ]
            for group in self.groups
        ]
        return _frame(rows, ["arm", "cell", *varied, "evaluation", "data", *SUMMARY_COLUMNS])

    def comparisons(self) -> pd.DataFrame:
        rows = [
            [
                *(row.group.cell.arm, row.group.cell.name, row.other.cell.name, name),
                *(getattr(row, column) for column in COLUMNS),
            ]
            for name in self.panels
            for row in self.contest(name).rows
        ]
        return _frame(rows, ["arm", "cell", "baseline", "evaluation", *COLUMNS])

    def samples(self) -> pd.DataFrame:
        """A search's samples. `objective` is the last one measured, after `epochs` epochs."""
        sampled = [(c, c.sample, t) for c, t in self.by_cell if isinstance(c, Candidate)]
        names = list(dict.fromkeys(name for _, sample, _ in sampled for name in sample.parameters))
        rows = []
        for cell, sample, trials in sampled:
            drawn = dict(
                zip(sample.parameters, _shown(cell.settings, sample.parameters), strict=True)
            )
            score = None if sample.state == "diverged" else sample.score
            epochs = max(sample.scores, default=0)
            ended = sample.state in ("complete", "pruned")
            spans = (t.record.history[: epochs if ended else None] for t in trials if t.record)
            times = [sum(epoch.seconds for epoch in span) for span in spans]
            front = self.fronts.get(cell.place)
            before = 0 if sample.is_own else sample.remembered or cell.settings.epochs
            rows.append(
                [
                    *(cell.arm, cell.place, sample.number, sample.state),
                    *(drawn.get(name) for name in names),
                    *((score.value, score.position_accuracy) if score else (None, None)),
                    epochs,
                    sum(max(0, (epochs if ended else t.epochs_done) - before) for t in trials),
                    score and score.mean_accuracy,
                    " ".join(filter(None, cell.runs.values())),
                    cell.net.parameters,
                    fmean(times) if times else None,
                    None if front is None else any(cell is each for each in front),
                    not sample.is_own,
                ]
            )
        tail = ["objective", "position_accuracy", "epochs", "epochs_spent", "mean_accuracy"]
        tail += ["run_ids", "parameters", "seconds", "pareto", "remembered"]
        names = ["planned_epochs" if name == "epochs" else name for name in names]
        return _frame(rows, ["arm", "study", "sample", "state", *names, *tail])


def _summarised(group: Group) -> list[Any]:
    """The values of `SUMMARY_COLUMNS`."""
    values: dict[str, Any] = {
        "seeds": len(group.measured),
        "diverged": group.count("diverged"),
        "iterations": group.length or None,
        "fitted_seeds": len(group.fitted.measured),
    }
    if group.scores:
        shares = success_interval(group.successes, len(group.scores))
        values |= {"mean": group.mean, "peak": group.peak}
        values |= zip(("mean_low", "mean_high"), mean_interval(group.spread), strict=True)
        values |= zip(("success_low", "success_high"), shares, strict=True)
    if group.fitted.scores:
        values |= {"fitted_mean": group.fitted.mean, "fitted_peak": group.fitted.peak}
    own = ["unfinished", "sd", "succeeded", "solved_at", "peak_iteration", "steps", "bits"]
    own += ("cut_short", "seen", "parameters", "train_flops")
    values |= {name: getattr(group, name) for name in own}
    return [values.get(name) for name in SUMMARY_COLUMNS]


def _tested_by(evaluation: Evaluation, trials: list[Trial]) -> list[Trial]:
    """A test that came with some imported runs cannot be made of the others, and is not missing."""
    return [t for t in trials if not evaluation.recorded or evaluation.name in t.measured]


def _shown(settings: Settings, names: Sequence[str]) -> list[Any]:
    values = map(settings.value, names)
    return [show(value) if isinstance(value, tuple) else value for value in values]


def _by_restarts(each: EvaluationResult) -> Iterator[tuple[int, list[Sequence[float]]]]:
    """Each count of restarts, with its curves. Only the whole count has steps and bits."""
    *fewer, whole = each.by_restarts or [Restarted(1, [], [], [])]
    for own in fewer:
        yield own.count, [own.accuracy, own.position_accuracy, (), (), own.ceiling]
    curves = [each.accuracy, each.position_accuracy, each.steps_taken, each.bits or ()]
    yield whole.count, [*curves, whole.ceiling]


def _data(evaluation: Measurement) -> int | str:
    difficulty = evaluation.selection.difficulty
    return difficulty.size if isinstance(difficulty, Size) else show(difficulty.as_numbers)


def _frame(rows: list[list[Any]], columns: list[str]) -> pd.DataFrame:
    """A column of whole numbers stays whole where some are missing."""
    frame = pd.DataFrame(rows, columns=columns)
    for index, name in enumerate(columns):
        if rows and frame[name].isna().all():
            frame[name] = frame[name].astype(float)
        elif frame[name].hasnans and {type(row[index]) for row in rows} == {int, type(None)}:
            frame[name] = pd.array([row[index] for row in rows], dtype="Int64")
    return frame
