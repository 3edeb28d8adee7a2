"""A sweep's results, as groups of seeds and as tables. The report and the exports use both."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from itertools import zip_longest
from statistics import fmean
from typing import Any

import pandas as pd

from dtcore.problems.difficulty import Size
from dtcore.results.records import EPOCH_COLUMNS, Level, RestartsResult
from dtsweep.analysis.comparisons import ComparisonSet
from dtsweep.analysis.effects import Effects, effects_of
from dtsweep.analysis.groups import Group
from dtsweep.analysis.overlap_names import with_overlap_in_names
from dtsweep.analysis.results_table import ResultsTable
from dtsweep.analysis.verdicts import mean_interval, success_interval
from dtsweep.search.race import pareto_front
from dtsweep.search.winners import winners
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.schema import Report
from dtsweep.store.measurements import Evaluation, EvaluationResult, Measurement
from dtsweep.store.status import Trial, is_finished, trials_of
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Candidate, Cell, Finalist, Sample, Sweep
from dtsweep.store.tunings import tuning_of
from dtsweep.text.words import show

TRIAL_COLUMNS = ["run_id", "arm", "cell", "seed"]
EXECUTION_COLUMNS = {
    "actual_workers": "workers",
    "actual_micro_batch": "micro_batch",
    "actual_compile": "compiled",
    "actual_repeatable": "repeatable",
}
"""The field of a run's last segment that each of these columns shows."""
TEST_COLUMNS = [*TRIAL_COLUMNS, "evaluation", "data"]
SUMMARY_COLUMNS = [
    *("seeds", "diverged", "unfinished", "mean", "sd", "mean_low", "mean_high"),
    *("succeeded", "success_low", "success_high", "solved_at", "peak", "peak_iteration"),
    *("steps", "bits", "iterations", "cut_short", "seen"),
    *("fitted_seeds", "fitted_mean", "fitted_peak", "parameters", "train_flops"),
]
COMPARISON_COLUMNS = [
    *("lead", "lead_low", "lead_high", "p_value", "p_adjusted", "verdict", "seeds_needed"),
    *("solved_verdict", "note"),
]
EFFECT_COLUMNS = [
    *("evaluation", "term", "level", "first_level"),
    *("effect", "effect_low", "effect_high", "p_adjusted", "verdict"),
]


class Results:
    """A sweep as the store has it now, finished or not. Each `TableName` is a method."""

    def __init__(self, sweep: Sweep, store: Store, *, is_running: bool = False) -> None:
        """`is_running` says that another process is running the sweep."""
        self.store, self.is_running = store, is_running
        self.ancestry = Ancestry(store)
        self.by_cell = with_overlap_in_names([(c, trials_of([c], store)) for c in sweep.cells])
        self.sweep = replace(sweep, cells=tuple(cell for cell, _ in self.by_cell))
        self.trials = [trial for _, trials in self.by_cell for trial in trials]

    def with_redactions(self, sweep: Sweep, redact: Callable[[Any], Any]) -> "Results":
        """Return these results under a redacted `sweep`, with each record and failure redacted."""

        def redact_trial(trial: Trial, cell: Cell) -> Trial:
            record, failure = redact((trial.record, trial.failure))
            return replace(trial, cell=cell, record=record, failure=failure)

        if sweep == self.sweep:
            return self
        other = object.__new__(Results)  # A copy would bring along the cached, unredacted groups.
        other.store, other.ancestry, other.sweep = self.store, self.ancestry, sweep
        other.is_running = self.is_running
        other.by_cell = [
            (cell, [redact_trial(trial, cell) for trial in trials])
            for cell, (_, trials) in zip(sweep.cells, self.by_cell, strict=True)
        ]
        other.trials = [trial for _, trials in other.by_cell for trial in trials]
        return other

    @cached_property
    def groups(self) -> list[Group]:
        """A group for each cell and test. Of a search, only the winners have groups."""
        groups = []
        for cell, trials in self.by_cell:
            if isinstance(cell, Candidate):
                continue
            fine_tuned = (cell.settings_at(seed) for seed in cell.runs if seed in cell.parents)
            roots = tuple(filter(None, map(self.ancestry.root, fine_tuned)))
            tuning = tuning_of(cell, self.sweep)
            for test in cell.evaluations:
                # A test that came with some imported runs is not missing from the other runs.
                tested = [t for t in trials if not test.recorded or test.name in t.measured]
                groups.append(
                    Group(cell=cell, evaluation=test, trials=tested, roots=roots, tuning=tuning)
                )
        return groups

    @cached_property
    def is_unfinished(self) -> bool:
        """Whether a search is going on, or some trial has neither finished nor failed."""
        others = [trial for trial in self.trials if trial.state != "failed"]
        return not is_finished(replace(self.sweep, growing=False), others)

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
        """A search's samples, by the arm and grid point of their study."""
        studies = defaultdict(list)
        for cell in self.sweep.candidates:
            studies[cell.place].append((cell, cell.sample))
        return studies

    @cached_property
    def fronts(self) -> dict[str, list[Candidate]]:
        """The Pareto front of each study that has a cost."""
        fronts = {}
        for place, samples in self.studies.items():
            if samples[0][1].cost:
                cells = {sample.number: cell for cell, sample in samples}
                fronts[place] = [cells[s.number] for s in pareto_front(s for _, s in samples)]
        return fronts

    def is_compared(self, group: Group) -> bool:
        """Of a Pareto front, only the winner is compared, or the test would do the choosing."""
        return not group.cell.sample or any(group.cell is winner for winner in self.winners)

    def comparison_set(self, evaluation: str) -> ComparisonSet:
        groups = list(filter(self.is_compared, self.panels[evaluation]))
        return ComparisonSet(
            groups, self.sweep.baseline, None, self.sweep.looks, self.margin, self.is_unfinished
        )

    def effects_on(self, evaluation: str, arm_of: Callable[[Group], str]) -> Effects:
        groups = list(filter(self.is_compared, self.panels.get(evaluation, ())))
        effects = effects_of(groups, arm_of, self.sweep.looks, self.margin)
        return effects.without_verdicts() if self.is_unfinished else effects

    def results_table(self) -> ResultsTable:
        return ResultsTable.of(self.panels, {n: self.comparison_set(n) for n in self.panels})

    def results(self) -> pd.DataFrame:
        table, cells = self.results_table(), {g.label: g.cell for g in self.groups}
        rows = [
            [cells[label].arm, cells[label].name, *(result.mean for result in results)]
            for label, results in table.rows.items()
        ]
        return _frame(rows, ["arm", "cell", *table.tests])

    def runs(self) -> pd.DataFrame:
        settings = self.sweep.setting_names()
        rows = [_run_row(trial, settings) for trial in self.trials]
        columns = [
            *("run_id", "arm", "cell", "stage", "state", *settings, "seed", "epochs_done"),
            *("train_accuracy", "val_accuracy", "train_seconds", "node", "device", "threads"),
            *("actual_precision", "error", "parameters", "best_epoch", "train_flops"),
            *EXECUTION_COLUMNS,
        ]
        return _frame(rows, columns)

    def curves(self) -> pd.DataFrame:
        rows = []
        for trial, test, result in self._test_results():
            key = _test_key(trial, test)
            examples = test.selection.count - result.left_out or None
            epoch = trial.record.epoch_of(test.checkpoint) if trial.record else None
            flops = [result.flops.after(n) for n in result.steps_taken] if result.flops else []
            for restarts, curves in _curves_by_restarts(result):
                points = zip_longest(result.iterations, *curves, [restarts * n for n in flops])
                rows += [
                    [*key, iteration, accuracy, by_position, examples, *rest, restarts, work, epoch]
                    for iteration, accuracy, by_position, *rest, work in points
                ]
        columns = ["iteration", "accuracy", "position_accuracy", "examples", "steps", "bits"]
        return _frame(rows, [*TEST_COLUMNS, *columns, "ceiling", "restarts", "flops", "epoch"])

    def difficulty(self) -> pd.DataFrame:
        rows = [
            [*_test_key(trial, test), *vars(level).values()]
            for trial, test, result in self._test_results()
            for level in result.levels
        ]
        return _frame(rows, [*TEST_COLUMNS, *(field.name for field in fields(Level))])

    def misses(self) -> pd.DataFrame:
        rows = [
            [*_test_key(trial, test), *miss]
            for trial, test, result in self._test_results()
            for miss in result.misses
        ]
        return _frame(rows, [*TEST_COLUMNS, "example", "wrong_positions"])

    def metrics(self) -> pd.DataFrame:
        rows = [
            [*_trial_key(trial), test.name, iteration, metric, value]
            for trial, test, result in self._test_results()
            for metric, values in result.metrics.items()
            for iteration, value in zip(result.iterations, values, strict=True)
        ]
        return _frame(rows, [*TRIAL_COLUMNS, "evaluation", "iteration", "metric", "value"])

    def probes(self) -> pd.DataFrame:
        rows = [
            [*_trial_key(trial), probe.name, probe.options.kind, _data(probe), x, metric, value]
            for trial in self.trials
            for probe in trial.cell.probes
            if (result := trial.probed.get(probe.name))
            for metric, values in result.readings.metrics.items()
            for x, value in zip(result.readings.x, values, strict=True)
        ]
        return _frame(rows, [*TRIAL_COLUMNS, "probe", "kind", "data", "x", "metric", "value"])

    def history(self) -> pd.DataFrame:
        histories = {trial.run_id: trial.record.history for trial in self.trials if trial.record}
        epochs = [(run_id, epoch) for run_id, history in histories.items() for epoch in history]
        loss_terms = dict.fromkeys(name for _, epoch in epochs for name in epoch.terms)
        columns = [*EPOCH_COLUMNS, *loss_terms]
        rows = [[run_id, *map(epoch.columns.get, columns)] for run_id, epoch in epochs]
        return _frame(rows, ["run_id", *columns])

    def summary(self) -> pd.DataFrame:
        varied = self.sweep.varied()
        rows = [
            [
                *(group.cell.arm, group.cell.name, *_setting_values(group.cell, varied)),
                *(group.evaluation.name, _data(group.evaluation), *_summary_values(group)),
            ]
            for group in self.groups
        ]
        return _frame(rows, ["arm", "cell", *varied, "evaluation", "data", *SUMMARY_COLUMNS])

    def comparisons(self) -> pd.DataFrame:
        rows = [
            [
                *(row.group.cell.arm, row.group.cell.name, row.other.cell.name, name),
                *(getattr(row, column) for column in COMPARISON_COLUMNS),
            ]
            for name in self.panels
            for row in self.comparison_set(name).rows
        ]
        return _frame(rows, ["arm", "cell", "baseline", "evaluation", *COMPARISON_COLUMNS])

    def effects(self) -> pd.DataFrame:
        rows = [
            [
                *(name, ":".join(row.axes), ":".join(row.levels), ":".join(row.first_levels)),
                *(row.effect, row.low, row.high, row.p_adjusted, row.verdict),
            ]
            for name in self.panels
            for row in self.effects_on(name, lambda group: group.cell.arm).rows
        ]
        return _frame(rows, EFFECT_COLUMNS)

    def samples(self) -> pd.DataFrame:
        """List a search's samples. `objective` is the mean of all `seeds`, after `epochs`."""
        names = list(dict.fromkeys(n for c in self.sweep.candidates for n in c.sample.parameters))
        won = {(winner.sample.study, winner.sample.number) for winner in self.winners}
        rows = [
            [
                *_sample_row(cell, trials, names, self.fronts.get(cell.place)),
                (cell.sample.study, cell.sample.number) in won,
            ]
            for cell, trials in self.by_cell
            if isinstance(cell, Candidate)
        ]
        columns = [
            *("arm", "study", "sample", "state"),
            *("planned_epochs" if name == "epochs" else name for name in names),
            *("objective", "position_accuracy", "epochs", "epochs_spent", "mean_accuracy"),
            *("run_ids", "parameters", "seconds", "pareto", "remembered", "seeds", "winner"),
        ]
        return _frame(rows, columns)

    def _test_results(self) -> Iterator[tuple[Trial, Evaluation, EvaluationResult]]:
        for trial in self.trials:
            for test in trial.cell.evaluations:
                if result := trial.measured.get(test.name):
                    yield trial, test, result


def _trial_key(trial: Trial) -> list[Any]:
    return [trial.run_id, trial.cell.arm, trial.cell.name, trial.known_seed]


def _test_key(trial: Trial, test: Evaluation) -> list[Any]:
    return [*_trial_key(trial), test.name, _data(test)]


def _run_row(trial: Trial, settings: Sequence[str]) -> list[Any]:
    cell, record, segment = trial.cell, trial.record, trial.segment
    is_added = isinstance(cell, Candidate) and trial.seed in cell.sample.more_seeds
    return [
        *(trial.run_id, cell.arm, cell.name, "confirm" if is_added else cell.stage, trial.state),
        *_setting_values(replace(cell, settings=cell.settings_at(trial.seed)), settings),
        trial.known_seed,
        trial.epochs_done,
        record and record.train_accuracy,
        record and record.val_accuracy,
        record.seconds if record and segment else None,
        trial.node,
        *((segment.device, segment.threads, segment.precision) if segment else [None] * 3),
        trial.failure and trial.failure.error,
        cell.net.parameters,
        record and record.best_epoch,
        next((result.flops.training for result in trial.measured.values() if result.flops), None),
        *(getattr(segment, name, None) for name in EXECUTION_COLUMNS.values()),
    ]


def _sample_row(
    cell: Candidate, trials: list[Trial], names: list[str], front: list[Candidate] | None
) -> list[Any]:
    sample = cell.sample
    values = zip(names, _setting_values(cell, names), strict=True)
    score = None if sample.state == "diverged" else sample.score
    epochs = sample.epochs_done
    # Another sweep may have trained the runs further. Those epochs are not this sample's.
    ended = sample.state in ("complete", "pruned")
    histories = (t.record.history[: epochs if ended else None] for t in trials if t.record)
    seconds = [sum(epoch.seconds for epoch in history) for history in histories]
    inherited = 0 if sample.drawn_here else sample.remembered or cell.settings.epochs
    first = (trial for trial in trials if trial.seed not in sample.more_seeds)
    spent = sum(max(0, (epochs if ended else trial.epochs_done) - inherited) for trial in first)
    spent += sum(trial.epochs_done for trial in trials if trial.seed in sample.more_seeds)
    return [
        *(cell.arm, cell.place, sample.number, sample.state),
        *(value if name in sample.parameters else None for name, value in values),
        *((score.value, score.position_accuracy) if score else (None, None)),
        epochs,
        spent + (sample.unscored_epochs if ended else 0),
        score and score.mean_accuracy,
        " ".join(filter(None, cell.runs.values())),
        cell.net.parameters,
        fmean(seconds) if seconds else None,
        None if front is None else any(cell is member for member in front),
        not sample.drawn_here,
        len(trials),
    ]


def _summary_values(group: Group) -> list[Any]:
    """Return the values of `SUMMARY_COLUMNS`. Most are the group's attributes of the same name."""
    scores, fitted = group.scores, group.fitted
    mean_low, mean_high = mean_interval(group.spread) if scores else (None, None)
    low, high = success_interval(group.successes, len(scores)) if scores else (None, None)
    values = {
        "seeds": len(group.measured),
        "diverged": group.count("diverged"),
        "mean": group.mean if scores else None,
        "mean_low": mean_low,
        "mean_high": mean_high,
        "success_low": low,
        "success_high": high,
        "peak": group.peak if scores else None,
        "iterations": group.length or None,
        "fitted_seeds": len(fitted.measured),
        "fitted_mean": fitted.mean if fitted.scores else None,
        "fitted_peak": fitted.peak if fitted.scores else None,
    }
    return [values[name] if name in values else getattr(group, name) for name in SUMMARY_COLUMNS]


def _setting_values(cell: Cell, names: Sequence[str]) -> list[Any]:
    values = map(cell.value, names)
    return [show(value) if isinstance(value, tuple) else value for value in values]


def _curves_by_restarts(result: EvaluationResult) -> Iterator[tuple[int, list[Sequence[float]]]]:
    """Yield each count of restarts with its curves. Only the full count has steps and bits."""
    *fewer, full = result.by_restarts or [RestartsResult(1, [], [], [])]
    for subset in fewer:
        yield subset.count, [subset.accuracy, subset.position_accuracy, (), (), subset.ceiling]
    curves = [result.accuracy, result.position_accuracy, result.steps_taken, result.bits or ()]
    yield full.count, [*curves, full.ceiling]


def _data(test: Measurement) -> int | str:
    difficulty = test.selection.difficulty
    return difficulty.size if isinstance(difficulty, Size) else show(difficulty.as_numbers)


def _frame(rows: list[list[Any]], columns: list[str]) -> pd.DataFrame:
    """Make a table in which a column of integers stays integer even if some are missing."""
    frame = pd.DataFrame(rows, columns=columns)
    for index, name in enumerate(columns):
        if rows and frame[name].isna().all():
            frame[name] = frame[name].astype(float)
        elif frame[name].hasnans and {type(row[index]) for row in rows} == {int, type(None)}:
            frame[name] = pd.array([row[index] for row in rows], dtype="Int64")
    return frame
