"""Sweeps whose results a test decides, so that the truth is known."""

import numpy as np

from dtcore.results.records import Epoch, pack_scores
from dtsweep.analysis.results import Results
from dtsweep.report.report_data import ReportData
from dtsweep.store.measurements import EvaluationResult, ProbeResult
from dtsweep.store.run_records import Failure, RunRecord, Segment


def segment(node, first_epoch):
    place = {"node": node, "device": "cpu", "gpus_assigned": (), "threads": 1, "precision": "auto"}
    return Segment(
        first_epoch=first_epoch, started="", versions={}, commit=None, warnings=(), **place
    )


class Changing(list):
    """A curve whose test ended too soon."""


def record(store, cell, seed, curve, fit=1):
    """Store a run. `curve` is its accuracies, a function from the size to them, or a state."""
    folder, settings = store.run(cell.runs[seed]), cell.settings_at(seed)
    if curve == "failed":
        folder.save_failure(Failure(error="It broke.", node="a", time=""))
    if curve in ("failed", "new"):
        return
    values = {"loss": seed + 1, "grad_norm": 2, "lr": 1, "val_accuracy": fit / 2, "seconds": 10}
    history = tuple(Epoch(epoch=n, **values) for n in range(3))
    segments = (segment("a", 0), segment("b", 2))[: 1 + seed % 2]
    state = curve if isinstance(curve, str) else "complete"
    facts = {"settings": settings, "history": history, "segments": segments}
    folder.save_record(RunRecord(state=state, train_accuracy=fit, **facts))
    for evaluation in cell.evaluations if state == "complete" else ():
        accuracy = curve(evaluation.selection.data) if callable(curve) else curve
        scores = dict.fromkeys(("accuracy", "position_accuracy"), accuracy)
        count = evaluation.selection.count  # Every seed solves the first examples.
        scores["example_scores"] = pack_scores((accuracy[-1] * count - np.arange(count)).clip(0, 1))
        changing = isinstance(accuracy, Changing)
        folder.save_measured(
            EvaluationResult(evaluation=evaluation, seconds=1, changing=changing, **scores)
        )


def made_up(project, text, curve, fit=lambda settings: 1, readings=None, evaluate=9):
    """Store a sweep in which a run's curve is `curve(settings)`, and its loss is its seed + 1."""
    plan = project.plan(project.tiny(f"evaluate: {evaluate}\n{text}"))
    store = project.store
    store.save_sweep(plan.sweep)
    for cell in plan.sweep.cells:
        for seed, run_id in cell.runs.items():
            settings = cell.settings_at(seed)
            record(store, cell, seed, curve(settings), fit(settings))
            for probe in cell.probes:
                probed = ProbeResult(probe=probe, readings=readings(settings), seconds=1)
                store.run(run_id).save_probed(probed)
    return ReportData([Results(store.sweep("spec"), store)])


def with_finals(project, finals, text="", seeds=None, evaluate=9):
    """Store an arm for each list of final accuracies or states. The first is the baseline."""
    arms = ", ".join(f"{name}: {{width: {4 + n}}}" for n, name in enumerate(finals))
    by_width = dict(enumerate(finals.values(), start=4))

    def curve(settings):
        final = by_width[settings.width][settings.seed]
        return final if isinstance(final, str) else [final]

    text = f"arms: {{{arms}}}\nseeds: {seeds or len(by_width[4])}\n{text}"
    return made_up(project, text, curve, evaluate=evaluate)
