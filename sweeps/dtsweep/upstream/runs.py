"""Reading the authors' run folders, and storing them as runs and a sweep."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from dtcore.checkpoint import Checkpoint
from dtcore.config import Settings
from dtcore.data import Selection
from dtcore.models import model_of
from dtcore.networks import build_network
from dtcore.problems import PROBLEMS, SizedProblem, settings_for
from dtsweep.datasets.catalog import OFFICIAL
from dtsweep.errors import UserError
from dtsweep.spec.document import parse
from dtsweep.spec.values import SETTINGS
from dtsweep.store.identity import digest
from dtsweep.store.records import Cell, Evaluation, Measured, Origin, Resources, RunRecord, Sweep
from dtsweep.store.store import Store
from dtsweep.upstream.weights import from_upstream

CONFIG, STATS, WEIGHTS = ".hydra/config.yaml", "stats.json", "model_best.pth"
CHESS_TEST_PUZZLES = 100_000
KEYS = {
    "problem": ("name",),
    "train_data": ("train_data",),
    "width": ("model", "width"),
    "max_iters": ("model", "max_iters"),
    "scheduler": ("hyp", "lr_decay"),
    "lr_milestones": ("hyp", "lr_schedule"),
    "batch_size": ("hyp", "train_batch_size"),
    "warmup_epochs": ("hyp", "warmup_period"),
} | {
    name: ("hyp", name)
    for name in ("alpha", "clip", "epochs", "lr", "lr_factor", "lr_throttle", "optimizer")
}
"""Where, under `problem`, its config has each of our settings."""
_MODEL = re.compile(r"(dt|feedforward)_net(_recall)?(_gn)?_[12]d")


@dataclass(frozen=True, kw_only=True)
class ImportedRun:
    id: str
    record: RunRecord
    checkpoint: Checkpoint | None
    measured: Measured | None


def read_runs(paths: Sequence[Path]) -> list[ImportedRun]:
    """Read every run's folder at or within the paths, and report all mistakes at once."""
    runs, mistakes = {}, []
    for path in paths:
        if not (configs := sorted(path.glob(f"**/{CONFIG}"))):
            mistakes.append(f"{path} holds no run of upstream's: it has no {CONFIG}.")
        for config in configs:
            try:
                run = _read_run(config.parents[1])
                runs[run.id] = run
            except UserError as error:
                mistakes.append(str(error))
    if mistakes:
        raise UserError(*mistakes, "Nothing was imported.")
    return list(runs.values())


def save_runs(runs: Sequence[ImportedRun], name: str, command: str, store: Store) -> Sweep:
    store.create()
    for run in runs:
        folder = store.run(run.id)
        if run.checkpoint:
            run.checkpoint.save(folder.checkpoint)
        if run.measured:
            folder.save_measured(run.measured)
        folder.save_record(run.record)
    cells = _cells(runs)
    sweep = Sweep(
        name=name,
        description="Runs that upstream's code trained. They have no seeds.",
        baseline=next((cell.arm for cell in cells if cell.arm == "DT"), cells[0].arm),
        spec={"imported": [run.id for run in runs]},
        command=command,
        cells=tuple(cells),
    )
    store.save_sweep(sweep)
    return sweep


def _read_run(folder: Path) -> ImportedRun:
    config = parse((folder / CONFIG).read_bytes(), str(folder / CONFIG)).content
    settings = _settings(config, folder / CONFIG)
    files = [folder / name for name in (CONFIG, STATS, WEIGHTS) if (folder / name).exists()]
    if len(files) == 1:
        raise UserError(f"{folder} has neither {STATS} nor {WEIGHTS}.")
    measured = fit = validation = None
    if folder / STATS in files:
        try:
            stats = json.loads((folder / STATS).read_bytes())
            if "model_path" in stats:
                raise UserError(f"{folder} is a test's folder. Import that of the training.")
            measured = _measured(stats, settings)
            fit, validation = (
                _shares(stats[key]).get(settings.max_iters) for key in ("train_acc", "val_acc")
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(
                f"{folder / STATS} is damaged, or not upstream's ({error!r})."
            ) from None
    origin = Origin(
        name=str(config.get("run_id") or folder.resolve().name), val_accuracy=validation
    )
    return ImportedRun(
        id=digest([[f.name, hashlib.sha256(f.read_bytes()).hexdigest()] for f in files]),
        record=RunRecord(
            settings=settings,
            state="complete",
            history=(),
            train_accuracy=fit,
            segments=(),
            origin=origin,
        ),
        checkpoint=_checkpoint(folder / WEIGHTS, settings) if folder / WEIGHTS in files else None,
        measured=measured,
    )


def _settings(config: Any, file: Path) -> Settings:
    def at(*key: str) -> Any:
        value = config
        for part in ("problem", *key):
            if not isinstance(value, dict) or part not in value:
                raise UserError(f"{file} has no problem.{'.'.join(key)}. Is it upstream's?")
            value = value[part]
        return value

    values = {}
    for name, key in KEYS.items():
        try:
            values[name] = SETTINGS[name].read(at(*key))
        except ValueError as error:
            raise UserError(f"{file}: problem.{'.'.join(key)} {error}") from None
    if not (model := _MODEL.fullmatch(str(at("model", "model")))):
        raise UserError(f"{file}: the model {at('model', 'model')} is not one of upstream's.")
    values |= {"model": model[1], "recall": bool(model[2]), "group_norm": bool(model[3])}
    return settings_for(data_source=OFFICIAL, **values)


def _shares(percents: dict[str, float]) -> dict[int, float]:
    """Percents as shares, by iteration. An iteration 0 is a slip in upstream's indexing."""
    shares = {int(key): round(value / 100, 7) for key, value in percents.items() if int(key)}
    if not all(0 <= share <= 1 for share in shares.values()):
        raise ValueError("an accuracy is not a percent")
    return dict(sorted(shares.items()))


def _measured(stats: dict[str, Any], settings: Settings) -> Measured:
    problem, size = PROBLEMS[settings.problem], int(stats["test_data"])
    data = size if isinstance(problem, SizedProblem) else (size - CHESS_TEST_PUZZLES, size)
    shares, confident = _shares(stats["test_acc"]), stats.get("test_mode") == "max_conf"
    evaluation = Evaluation(
        id=digest(["recorded", data, list(shares), confident]),
        name=problem.describe(data) + ", most confident answer" * confident,
        selection=Selection(
            problem=problem.name, source=OFFICIAL, data=data, stream="test", count=0
        ),
        iterations=max(shares),
        rule="max_confidence" if confident else "latest",
        checkpoint="last",
        recorded=True,
    )
    return Measured(
        evaluation=evaluation,
        accuracy=list(shares.values()),
        position_accuracy=[],
        only_at=list(shares),
        seconds=0,
    )


def _checkpoint(file: Path, settings: Settings) -> Checkpoint:
    try:
        weights = from_upstream(torch.load(file, map_location="cpu", weights_only=True)["net"])
    except Exception as error:  # A cut file raises almost anything from within torch.
        raise UserError(f"{file} is damaged, or holds more than tensors.") from error
    network = build_network(settings)
    try:
        network.load_state_dict(weights)
    except RuntimeError:
        raise UserError(f"{file} does not fit the model and the width of its config.") from None
    best = network.state_dict()
    return Checkpoint(
        settings=settings, history=(), last=best, best=best, optimizer={}, imported=True
    )


def _cells(runs: Sequence[ImportedRun]) -> list[Cell]:
    """Runs with the same settings are a cell."""
    by_settings = defaultdict(list)
    for run in runs:
        by_settings[run.record.settings].append(run)
    return [
        Cell(
            arm=_arm(settings),
            axes=_axes(settings, [each for each in by_settings if _arm(each) == _arm(settings)]),
            settings=settings,
            runs=dict(enumerate(run.id for run in own)),
            evaluations=_evaluations(own),
            resources=Resources(),
            trains=False,
            imported=True,
        )
        for settings, own in by_settings.items()
    ]


def _arm(settings: Settings) -> str:
    """The name that the papers give to such a net."""
    model = "DT" if model_of(settings).iterates else "FF"
    return model + "-Recall" * settings.recall + "-Prog" * (settings.alpha > 0)


def _axes(settings: Settings, in_arm: Sequence[Settings]) -> tuple[str, ...]:
    """What tells it from the rest of its arm. Of another problem, nothing more need be said."""
    alike = [each for each in in_arm if each.problem == settings.problem]
    varied = [n for n, value in vars(settings).items() if any(vars(e)[n] != value for e in alike)]
    return (*["problem"] * (len(alike) < len(in_arm)), *varied)


def _evaluations(runs: Sequence[ImportedRun]) -> tuple[Evaluation, ...]:
    """Tests of one size that read other iterations are told apart."""
    named: dict[str, Evaluation] = {}
    for each in {m.evaluation.id: m for run in runs if (m := run.measured)}.values():
        name = each.evaluation.name
        if name in named:
            name += f", iterations {each.iterations[0]} to {each.iterations[-1]}"
        named[name] = replace(each.evaluation, name=name)
    return tuple(named.values())
