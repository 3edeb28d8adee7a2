"""What must hold for any input. `conftest.py` seeds Hypothesis, so every run tries the same."""

import csv
import gzip
import io
import itertools
import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from dtsweep.datasets.lichess import read_puzzles
from dtsweep.text.errors import UserError
from tests.project import HEADER, puzzle_lines

in_a_project = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

VOCABULARY = """base arms grid zip ablate exclude seeds evaluate resources search space objective
samples confirm choice int uniform when data next name arm problem mazes chess lr alpha clip gpu
lr_milestones train_data train_examples batch_size 0 1 9 0.5 -1 null true"""
WORDS = st.sampled_from(VOCABULARY.split())
YAML = st.recursive(
    WORDS,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(WORDS, inner, max_size=3).map(
            lambda pairs: "{" + ", ".join(f"{k}: {v}" for k, v in pairs.items()) + "}"
        )
    ),
    max_leaves=8,
)


def planned_or_placed(project, spec, *sets):
    try:
        assert project.plan(spec, *sets).sweep.cells
    except UserError as error:
        message = str(error)
    else:
        return
    assert message.startswith(("--set", spec))


@settings(in_a_project, max_examples=400)
@given(path=st.lists(WORDS, min_size=1, max_size=3), value=YAML)
def test_any_change_gives_a_plan_or_a_placed_message(project, path, value):
    planned_or_placed(project, "tiny.yaml", f"{'.'.join(path)}={value}")


@settings(in_a_project, max_examples=300)
@given(
    at=st.integers(0, 220), cut=st.integers(0, 5), put=st.binary(max_size=2) | YAML.map(str.encode)
)
def test_any_damage_to_a_spec_gives_a_plan_or_a_placed_message(project, at, cut, put):
    whole = (project.root / "tiny.yaml").read_bytes()
    (project.root / "spec.yaml").write_bytes(whole[:at] + put + whole[at + cut :])
    planned_or_placed(project, "spec.yaml")


VALUES = {
    "width": st.integers(2, 50),
    "max_iters": st.integers(1, 50),
    "lr": st.floats(1e-6, 10),
    "alpha": st.floats(0, 1),
    "optimizer": st.sampled_from(["adam", "radam", "sgd"]),
    "recall": st.booleans(),
}
"""Each of them has an effect, whatever the others are."""
POINTS = st.fixed_dictionaries(VALUES)
AXES = st.fixed_dictionaries(
    {name: st.lists(each, min_size=1, max_size=2, unique=True) for name, each in VALUES.items()}
)


def cells_of(project, content, *sets):
    return project.plan(project.tiny(yaml.safe_dump(content, sort_keys=False)), *sets).sweep.cells


@in_a_project
@given(axes=AXES, names=st.permutations(list(VALUES)), seeds=st.integers(1, 3), drops=st.booleans())
def test_a_spec_expands_as_nested_loops_would(project, axes, names, seeds, drops):
    by_arm, own, first, second, *crossed = names
    pairs = list(zip(axes[first], axes[second], strict=False))
    arms = {f"arm {n}": {by_arm: value} for n, value in enumerate(axes[by_arm])}
    for arm in arms.values():
        arm["grid"] = {own: list(axes[own])}
    dropped = {by_arm: axes[by_arm][0], crossed[0]: axes[crossed[0]][-1]}
    loops = itertools.product(axes[by_arm], axes[own], pairs, *map(axes.get, crossed))
    points = [dict(zip(names, (a, b, *pair, *rest), strict=True)) for a, b, pair, *rest in loops]
    expected = [point for point in points if not (drops and dropped.items() <= point.items())]
    assume(expected)

    content = {
        "arms": arms,
        "grid": {name: axes[name] for name in crossed},
        "zip": {first: [a for a, _ in pairs], second: [b for _, b in pairs]},
        "seeds": seeds,
    }
    cells = cells_of(project, content | ({"exclude": [dropped]} if drops else {}))
    assert len(cells) == len(expected)
    assert all(point in [cell.values(names) for cell in cells] for point in expected)
    assert len({run for cell in cells for run in cell.runs.values()}) == len(expected) * seeds


@in_a_project
@given(point=POINTS, order=st.permutations(list(VALUES)), cpu=st.integers(1, 8))
def test_a_runs_id_does_not_depend_on_how_it_is_written(project, point, order, cpu):
    (stated,) = cells_of(project, {"base": point})
    typed = {
        name: [f"{point[name]:.17e}" if name == "lr" else str(point[name]).upper()]
        for name in order
    }
    (gridded,) = cells_of(project, {"grid": typed, "name": "other", "resources": {"cpu": cpu}})
    idle = ["tau=0.5", "lr_factor=0.3", "weight_decay=2e-4"]
    (flagged,) = cells_of(
        project, {"seeds": [0]}, *idle, *(f"{name}={point[name]}" for name in order)
    )
    assert stated.runs == gridded.runs == flagged.runs


@in_a_project
@given(point=POINTS, other=POINTS, name=st.sampled_from(list(VALUES)))
def test_runs_that_differ_at_all_have_different_ids(project, point, other, name):
    close = math.nextafter(point["lr"], 0)
    arms = {"a": point, "b": point | {name: other[name]}, "c": point | {"lr": close}}
    a, b, c = (cell.runs[0] for cell in cells_of(project, {"arms": arms}))
    assert (a == b, a == c) == (point[name] == other[name], False)


NEEDED = ["FEN", "Moves", "Rating"]
PUZZLES = list(csv.DictReader([HEADER, *puzzle_lines(6)]))


def read(content, **options):
    return read_puzzles(io.BytesIO(content), Path("in.csv"), **options)


@st.composite
def saved_files(draw, puzzles=PUZZLES, needed=NEEDED):
    """A file as a spreadsheet might save it, and the line on which each puzzle ends."""
    others = [name for name in [*PUZZLES[0], "Notes", ""] if name not in NEEDED]
    columns = draw(st.permutations(needed + draw(st.lists(st.sampled_from(others), unique=True))))
    text, lines = io.StringIO(), []
    writer = csv.writer(
        text,
        delimiter=draw(st.sampled_from(",;\t")),
        lineterminator=draw(st.sampled_from(["\n", "\r\n"])),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    blanks = st.lists(st.sampled_from([[], [""] * len(columns)]), max_size=2)
    writer.writerows(draw(st.sampled_from([[], [["Puzzles, by rating; 2026"]], [["Elo"], []]])))
    writer.writerows([*draw(blanks), list(map(draw(st.sampled_from([str, str.lower])), columns))])
    for puzzle in puzzles:
        writer.writerows(draw(blanks))
        note = draw(st.text('aé ,;"\t\n', max_size=4))
        writer.writerow([puzzle.get(column, note) for column in columns])
        lines.append(text.getvalue().count("\n"))
    content = text.getvalue().encode(
        draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )
    return draw(st.sampled_from([bytes, gzip.compress]))(content), lines


PLAIN = read("\n".join([HEADER, *puzzle_lines(6)]).encode())


@given(saved=saved_files())
def test_any_way_of_saving_gives_the_same_puzzles(saved):
    puzzles = read(saved[0])
    np.testing.assert_array_equal(puzzles.rows, PLAIN.rows)
    assert puzzles.ratings.tolist() == sorted(int(each["Rating"]) for each in PUZZLES)


@given(data=st.data(), missing=st.sampled_from(NEEDED))
def test_a_missing_column_is_named(data, missing):
    content, _ = data.draw(saved_files(needed=[name for name in NEEDED if name != missing]))
    with pytest.raises(UserError, match=f"has no column {missing}\\. "):
        read(content)


@given(
    data=st.data(),
    row=st.integers(0, 5),
    column=st.sampled_from(NEEDED),
    cell=st.sampled_from(["", "?", "-1", "e2e4", "8/8/8/8 w", "#N/A", "fen"]),
)
def test_a_bad_row_is_named_by_its_line_or_else_skipped_and_counted(data, row, column, cell):
    puzzles = [each | {column: cell} if n == row else each for n, each in enumerate(PUZZLES)]
    content, lines = data.draw(saved_files(puzzles))
    with pytest.raises(UserError, match=f"in.csv:{lines[row]}: "):
        read(content)
    rest = read(content, skip_bad_rows=True)
    assert (len(rest.rows), rest.skipped) == (5, 1)
