"""Every key of a test reaches its id, its name, `best.yaml` and the grouping of the plots."""

from typing import Literal, get_args, get_origin

import pytest

from dtcore.config.evaluation import OPTION_KEYS
from dtsweep.search.best_spec import best_spec
from dtsweep.spec.schema import EvaluationSpec
from dtsweep.store.sweep_records import Finalist, Sample

MAZES = "base: {problem: mazes, train_data: 5}"
PLAIN = {"data": 5, "iterations": 4, "examples": 10}
NOT_OPTIONS = {
    "data": 7,
    "iterations": 6,
    "examples": 20,
    "checkpoint": "last",
    "data_source": "stored",
    "loops": 0.5,
    "allow_overlap": True,
    "metrics": ["metric:mean"],
}
"""Another value for each key that is not a declared option. A new one must be added here."""
ON_ONE_CURVE = {"data", "iterations", "examples", "allow_overlap", "metrics"}
"""Tests that differ only in these are points of one curve of accuracy by size."""
NEEDS = {
    "patience": {"rule": "settled"},
    "confidence": {"rule": "settled"},
    **{key: {"restarts": 2} for key in ("noise", "noise_every", "choose")},
}


def another_value(key):
    if key not in OPTION_KEYS:
        return NOT_OPTIONS[key]
    if key == "choose":
        return "vote"
    option = OPTION_KEYS[key]
    if get_origin(option.kind) is Literal:
        return next(choice for choice in get_args(option.kind) if choice != option.default)
    if option.kind is bool:
        return not option.default
    return (option.default or 1) / 2 if option.kind is float else (option.default or 1) + 1


def planned(project, entry, key=""):
    base = MAZES.replace("mazes", "grid_mazes") if key == "paths" else MAZES
    return project.plan(project.tiny(f"{base}\nevaluate: {[entry]}")).sweep


@pytest.mark.parametrize("key", sorted(EvaluationSpec.model_fields.keys() - {"name"}))
def test_a_key_is_in_the_id_in_best_yaml_and_in_the_grouping(project, key):
    (project.root / "metric.py").write_text("def mean(logits, *_): return logits.mean((1, 2, 3))")
    if key == "data_source":
        project.cli(
            "data", "export", "generated", "files", "--problem=mazes", "--size=5", "--examples=20"
        )
        assert project.cli("data", "import", "files", "--name=stored").status == 0
    entry = PLAIN | NEEDS.get(key, {})
    (usual,) = planned(project, entry, key).cells[0].evaluations
    sweep = planned(project, entry | {key: another_value(key)}, key)
    (cell,) = sweep.cells
    (changed,) = cell.evaluations

    assert changed.id not in (None, usual.id)
    assert (changed.apart_from_size == usual.apart_from_size) == (key in ON_ONE_CURVE)
    if key in OPTION_KEYS:
        assert changed.name != usual.name

    winner = Finalist(**vars(cell) | {"sample": Sample(study="s", number=0, parameters=())})
    best = best_spec(sweep, [winner])
    (again,) = project.plan(project.write(best, "best")).sweep.cells
    assert again.evaluations == cell.evaluations
