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
from dtcore.config.parts import all_part_settings
from dtcore.data import Selection
from dtcore.problems import PROBLEMS
from dtcore.problems.difficulty import Size, Window
from dtsweep.cells.net_facts import net_facts_of
from dtsweep.datasets.upstream.config import UPSTREAMS_PROBLEMS, is_upstreams, settings_of
from dtsweep.datasets.upstream.weights import from_upstream
from dtsweep.spec.document import parse
from dtsweep.spec.user_settings import RESERVED_NAMES
from dtsweep.store.catalog import OFFICIAL
from dtsweep.store.ids import digest
from dtsweep.store.measurements import Evaluation, EvaluationResult
from dtsweep.store.run_records import Origin, RunRecord
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Cell, NetFacts, Resources, Sweep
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
    """The config's keys that dtsweep has no setting for, with their values."""


def read_runs(paths: Sequence[Path]) -> tuple[list[ImportedRun], list[str]]:
    """Return every run within the paths, and notices of what was left out. Raise all mistakes."""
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
    """Yield the folders that have any of a run's files. Follow links, but visit a folder once."""
    seen = set()
    for name, inner, _ in os.walk(root, onerror=_raise_unless_missing, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            inner.clear()
            continue
        seen.add(folder.resolve())
        inner.sort()
        if any((folder / file).exists() for file in (CONFIG, STATS, WEIGHTS)):
            yield folder


def _raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def save_runs(
    runs: Sequence[ImportedRun], notices: Sequence[str], name: str, command: str, store: Store
) -> None:
    with store.lock_sweep(name):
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
            raise UserError(f"{folder} has no {CONFIG}, so its settings are unknown. Move it away.")
        if len(files) == 1:
            raise UserError(f"{folder} has neither {STATS} nor {WEIGHTS}.")
        config = parse((folder / CONFIG).read_bytes(), str(folder / CONFIG)).content
        settings, unknown = settings_of(config, folder / CONFIG)
        measured = None if stats is None else _measured(stats, settings)
        train_accuracy = stats and _final_accuracy(stats["train_acc"], settings)
        val_accuracy = stats and _final_accuracy(stats["val_acc"], settings)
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
    name = str(config.get("run_id") or folder.resolve().name)
    return ImportedRun(
        id=digest([[f.name, hashlib.sha256(f.read_bytes()).hexdigest()] for f in files]),
        record=RunRecord(
            settings=settings,
            state="complete",
            history=(),
            train_accuracy=train_accuracy,
            segments=(),
            origin=Origin(name=name, val_accuracy=val_accuracy),
        ),
        checkpoint=_checkpoint(folder / WEIGHTS, settings) if has_weights else None,
        measured=measured,
        unknown=unknown,
    )


def _final_accuracy(percents: dict[str, float] | float, settings: Settings) -> float | None:
    """Return the accuracy at `max_iters`. Some forks record only that number."""
    by_iteration = percents if isinstance(percents, dict) else {str(settings.max_iters): percents}
    return _shares(by_iteration).get(settings.max_iters)


def _shares(percents: dict[str, float]) -> dict[int, float]:
    """Convert percents to shares, by iteration. Drop iteration 0, a slip in upstream's indexing."""
    shares = {int(key): round(value / 100, 7) for key, value in percents.items() if int(key)}
    if not all(0 <= share <= 1 for share in shares.values()):
        raise ValueError("an accuracy is not a percent")
    return dict(sorted(shares.items()))


def _measured(stats: dict[str, Any], settings: Settings) -> EvaluationResult:
    size = int(stats["test_data"])
    is_chess = settings.problem == "chess"
    difficulty = Window(size - CHESS_TEST_PUZZLES, size) if is_chess else Size(size)
    data = difficulty.as_numbers
    shares = _shares(stats["test_acc"])
    confident = stats.get("test_mode") == "max_conf"
    identity = ["recorded", data, list(shares), confident]
    if settings.problem in UPSTREAMS_PROBLEMS:
        name = difficulty.in_words(PROBLEMS[settings.problem])
    else:
        name = f"{settings.problem} of size {size}"
        identity.append(settings.problem)
    evaluation = Evaluation(
        id=digest(identity),
        name=f"{name}, most confident answer" if confident else name,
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
    except Exception as error:  # A truncated file raises almost anything from within torch.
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
    """Group runs with equal settings into cells. An unknown key that varies counts as a setting."""
    keys = {key for run in runs for key in run.unknown}
    varied = sorted(key for key in keys if len({run.unknown.get(key) for run in runs}) > 1)
    last_words = [key.rpartition(".")[2] for key in varied]
    taken = RESERVED_NAMES | all_part_settings().keys()
    names = [
        word if last_words.count(word) == 1 and word not in taken else f"config.{key}"
        for key, word in zip(varied, last_words, strict=True)
    ]
    by_settings = defaultdict(list)
    for run in runs:
        extra = tuple(sorted(zip(names, map(run.unknown.get, varied), strict=True)))
        by_settings[replace(run.record.settings, own=extra)].append(run)
    return [_cell(settings, group, list(by_settings)) for settings, group in by_settings.items()]


def _cell(settings: Settings, runs: Sequence[ImportedRun], all_cells: Sequence[Settings]) -> Cell:
    tests = [run.measured.evaluation for run in runs if run.measured]
    return Cell(
        arm=_arm(settings),
        axes=_axes(settings, [other for other in all_cells if _arm(other) == _arm(settings)]),
        settings=settings,
        runs=dict(enumerate(run.id for run in runs)),
        evaluations=tuple({test.id: test for test in tests}.values()),
        resources=Resources(),
        trains=False,
        imported=True,
        net=net_facts_of(replace(settings, own=())) if is_upstreams(settings) else UNKNOWN_NET,
    )


def _arm(settings: Settings) -> str:
    """Return the name that the papers give to such a net."""
    name = settings.model
    if short := {"dt": "DT", "feedforward": "FF"}.get(name):
        name = f"{short}-Recall" if settings.recall else short
    return f"{name}-Prog" if settings.alpha else name


def _axes(settings: Settings, in_arm: Sequence[Settings]) -> tuple[str, ...]:
    """Name the settings that vary within the cell's arm and problem, and `problem` if it varies."""
    peers = [other for other in in_arm if other.problem == settings.problem]
    values = settings.flat().items()
    varied = [name for name, value in values if any(peer.value(name) != value for peer in peers)]
    return ("problem", *varied) if len(peers) < len(in_arm) else tuple(varied)
