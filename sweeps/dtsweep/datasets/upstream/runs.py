"""Reading the authors' run folders, and storing them as runs and a sweep."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from dtcore.build import build_network
from dtcore.checkpoint import Checkpoint
from dtcore.config import Settings
from dtcore.config.parts import all_our_settings
from dtcore.data import Selection
from dtcore.problems import PROBLEMS
from dtcore.problems.difficulty import Size, Window
from dtsweep.cells.net_facts import facts_of
from dtsweep.datasets.upstream.config import UPSTREAMS_PROBLEMS, is_upstreams, settings_of
from dtsweep.datasets.upstream.weights import from_upstream
from dtsweep.spec.document import parse
from dtsweep.spec.own_settings import TAKEN
from dtsweep.store.catalog import OFFICIAL
from dtsweep.store.ids import digest
from dtsweep.store.records import (
    Cell,
    Evaluation,
    EvaluationResult,
    NetFacts,
    Origin,
    Resources,
    RunRecord,
    Sweep,
)
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.text.words import listing

CONFIG, STATS, WEIGHTS = ".hydra/config.yaml", "stats.json", "model_best.pth"
CHESS_TEST_PUZZLES = 100_000
UNKNOWN_NET = NetFacts(parameters=None, reads_tokens=False, deepest=None, unused=())


@dataclass(frozen=True, kw_only=True)
class ImportedRun:
    id: str
    record: RunRecord
    checkpoint: Checkpoint | None
    measured: EvaluationResult | None
    unknown: dict[str, str]
    """The keys of its config that dtsweep has no setting for."""


def read_runs(paths: Sequence[Path]) -> tuple[list[ImportedRun], list[str]]:
    """Read every run within the paths, and say what was left out. All mistakes come at once."""
    runs, mistakes = {}, []
    notices: list[str] = []
    for path in paths:
        if not (folders := list(_run_folders(path))):
            mistakes.append(f"{path} holds no run of upstream's: it has no {CONFIG}.")
        for folder in folders:
            try:
                if run := _read_run(folder, notices):
                    runs[run.id] = run
            except UserError as error:
                mistakes.append(str(error))
    if mistakes or not runs:
        raise UserError(*(mistakes or notices), "Nothing was imported.")
    return list(runs.values()), notices


def _run_folders(root: Path) -> Iterator[Path]:
    """The folders that have any of a run's files. Links are followed, to each folder once."""
    seen = set()
    for name, inner, _ in os.walk(root, onerror=_unless_missing, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            inner.clear()
            continue
        seen.add(folder.resolve())
        inner.sort()
        if any((folder / file).exists() for file in (CONFIG, STATS, WEIGHTS)):
            yield folder


def _unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def save_runs(
    runs: Sequence[ImportedRun], notices: Sequence[str], name: str, command: str, store: Store
) -> None:
    with store.driving(name):
        _save(runs, store)
        cells = _cells(runs)
        sweep = Sweep(
            name=name,
            description="Runs that upstream's code trained. They have no seeds.",
            baseline=next((cell.arm for cell in cells if cell.arm == "DT"), cells[0].arm),
            spec={"imported": [run.id for run in runs]},
            command=command,
            cells=tuple(cells),
            notices=tuple(notices),
        )
        store.save_sweep(sweep)


def _save(runs: Sequence[ImportedRun], store: Store) -> None:
    for run in runs:
        folder = store.run(run.id)
        if run.checkpoint:
            run.checkpoint.save(folder.checkpoint)
        else:  # An earlier import may have taken weights that are now left out.
            folder.checkpoint.unlink(missing_ok=True)
        if run.measured:
            folder.save_measured(run.measured)
        folder.save_record(run.record)


def _read_run(folder: Path, notices: list[str]) -> ImportedRun | None:
    files = [folder / name for name in (CONFIG, STATS, WEIGHTS) if (folder / name).exists()]
    try:
        stats = json.loads((folder / STATS).read_bytes()) if folder / STATS in files else None
        is_test = folder.name.startswith("testing-") if stats is None else "model_path" in stats
        if is_test and folder / WEIGHTS not in files:
            notices.append(f"{folder} is left out: it is a test's folder, and not a training's.")
            return None
        if folder / CONFIG not in files:
            raise UserError(
                f"{folder} has no {CONFIG}, so its settings are not known. Move it away."
            )
        if len(files) == 1:
            raise UserError(f"{folder} has neither {STATS} nor {WEIGHTS}.")
        config = parse((folder / CONFIG).read_bytes(), str(folder / CONFIG)).content
        settings, unknown = settings_of(config, folder / CONFIG)
        measured = None if stats is None else _measured(stats, settings)
        fit, validation = (
            stats and _share(stats[key], settings) for key in ("train_acc", "val_acc")
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{folder / STATS} is damaged, or not upstream's ({error!r}).") from None

    has_weights = folder / WEIGHTS in files
    keys = [key for key in unknown if key.startswith("problem.model.")]
    if has_weights and (keys or not is_upstreams(settings)):
        cause = f"its config has {listing(keys)}, so its net may not be upstream's."
        if not is_upstreams(settings):
            cause = f"{settings.model} on {settings.problem} is not one of upstream's."
        if stats is None:
            raise UserError(f"{folder / WEIGHTS} cannot be used: {cause}")
        notices.append(f"{folder / WEIGHTS} is left out: {cause}")
        has_weights = False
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
        checkpoint=_checkpoint(folder / WEIGHTS, settings) if has_weights else None,
        measured=measured,
        unknown=unknown,
    )


def _share(percents: dict[str, float] | float, settings: Settings) -> float | None:
    """The accuracy at `max_iters`. Some forks record only that one."""
    by_iteration = percents if isinstance(percents, dict) else {str(settings.max_iters): percents}
    return _shares(by_iteration).get(settings.max_iters)


def _shares(percents: dict[str, float]) -> dict[int, float]:
    """Percents as shares, by iteration. An iteration 0 is a slip in upstream's indexing."""
    shares = {int(key): round(value / 100, 7) for key, value in percents.items() if int(key)}
    if not all(0 <= share <= 1 for share in shares.values()):
        raise ValueError("an accuracy is not a percent")
    return dict(sorted(shares.items()))


def _measured(stats: dict[str, Any], settings: Settings) -> EvaluationResult:
    size, is_chess = int(stats["test_data"]), settings.problem == "chess"
    difficulty = Window(size - CHESS_TEST_PUZZLES, size) if is_chess else Size(size)
    data, known = difficulty.as_numbers, settings.problem in UPSTREAMS_PROBLEMS
    words = f"{settings.problem} of size {size}"
    if known:
        words = difficulty.in_words(PROBLEMS[settings.problem])
    shares, confident = _shares(stats["test_acc"]), stats.get("test_mode") == "max_conf"
    evaluation = Evaluation(
        id=digest(["recorded", data, list(shares), confident, *[settings.problem] * (not known)]),
        name=words + ", most confident answer" * confident,
        selection=Selection(
            problem=settings.problem, source=OFFICIAL, data=data, stream="test", count=0
        ),
        iterations=max(shares),
        rule="max_confidence" if confident else "latest",
        checkpoint="last",
        recorded=True,
    )
    return EvaluationResult(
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
    """Runs with the same settings are a cell. An unknown key that varies counts as a setting."""
    keys = {key for run in runs for key in run.unknown}
    varied = sorted(key for key in keys if len({run.unknown.get(key) for run in runs}) > 1)
    short = [key.rpartition(".")[2] for key in varied]
    names = [
        s if short.count(s) == 1 and s not in TAKEN | all_our_settings().keys() else f"config.{k}"
        for k, s in zip(varied, short, strict=True)
    ]
    by_settings = defaultdict(list)
    for run in runs:
        own = tuple(sorted(zip(names, map(run.unknown.get, varied), strict=True)))
        by_settings[replace(run.record.settings, own=own)].append(run)
    return [
        Cell(
            arm=_arm(settings),
            axes=_axes(settings, [each for each in by_settings if _arm(each) == _arm(settings)]),
            settings=settings,
            runs=dict(enumerate(run.id for run in own)),
            evaluations=tuple(
                {m.evaluation.id: m.evaluation for r in own if (m := r.measured)}.values()
            ),
            resources=Resources(),
            trains=False,
            imported=True,
            net=facts_of(replace(settings, own=())) if is_upstreams(settings) else UNKNOWN_NET,
        )
        for settings, own in by_settings.items()
    ]


def _arm(settings: Settings) -> str:
    """The name that the papers give to such a net."""
    model = {"dt": "DT", "feedforward": "FF"}.get(settings.model)
    name = model + "-Recall" * bool(settings.recall) if model else settings.model
    return name + "-Prog" * bool(settings.alpha)


def _axes(settings: Settings, in_arm: Sequence[Settings]) -> tuple[str, ...]:
    """What tells it from the rest of its arm. Of another problem, nothing more need be said."""
    alike = [each for each in in_arm if each.problem == settings.problem]
    varied = [n for n, value in settings.flat().items() if any(e.value(n) != value for e in alike)]
    return (*["problem"] * (len(alike) < len(in_arm)), *varied)
