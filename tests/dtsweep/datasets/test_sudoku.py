"""Importing Sudoku as it is published, and planning and running on it."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

from dtcore.problems.sudoku import augmented
from tests.dtcore.problems.test_sudoku import boards_of, rows_of
from tests.project import sudoku_lines
from tests.weights import assert_resumes

LINES = sudoku_lines(4, [40, 55, 60])
PAIRS = [line.split(",") for line in LINES]
DIGITS = np.array([[list(map(int, half)) for half in pair] for pair in PAIRS])
TINY = """
base: {problem: sudoku, data_source: sudoku_easy, width: 4, max_iters: 2, batch_size: 8, epochs: 3,
       scheduler: constant}
"""


def table(header, row, end="\n"):
    lines = (row.format(p=p, s=s, dots=p.replace("0", "."), n=n) for n, (p, s) in enumerate(PAIRS))
    return end.join([*filter(None, [header]), *lines])


def stored(project, name="mine"):
    return np.load(project.root / "data" / name / "sudoku/all/rows.npy")


def copies(lines, seed=0):
    puzzles, solutions = boards_of(augmented(rows_of(lines)[:, :81], np.random.PCG64(seed)))
    pairs = zip(puzzles, solutions, strict=True)
    return [",".join("".join(map(str, half)) for half in pair) for pair in pairs]


def save_arrays(folder, digits):
    folder.mkdir(parents=True)
    for name, half in (("inputs", 0), ("labels", 1)):
        np.save(folder / f"all__{name}.npy", digits[:, half] + 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("valid.csv", table("", "{p},{s}").encode()),
        (
            "train.csv",
            table("source,question,answer,rating", "puzzles4_forum,{dots},{s},17").encode(),
        ),
        ("sudoku.csv", table("quizzes,solutions", "{p},{s}", "\r\n").encode("utf-8-sig")),
        (
            "sudoku-3m.csv",
            table("id,puzzle,solution,clues,difficulty", "{n},{dots},{s},27,2.2").encode(),
        ),
        ("sudoku.csv.gz", gzip.compress(table("puzzle,solution", "{p},{s}").encode())),
        (
            "saved.txt",
            table("My boards\n\nanswer\tpuzzle", '"{s}"\t"{p}"', "\n\t\n").encode("utf-16"),
        ),
        ("joined.csv", table("puzzle;solution", "{p};{s}\npuzzle;solution").encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_table_gives_the_same_boards(project, name, content):
    (project.root / name).write_bytes(content)
    ran = project.cli("data", "import", name, "--name=mine")
    assert "Imported 12 boards with 40 to 60 blanks." in ran.out, ran.err
    assert np.array_equal(np.stack(boards_of(stored(project)), axis=1), DIGITS)
    assert (DIGITS[:, 0, 0] == 0).any()


@pytest.mark.parametrize("path", ["satnet", "satnet/features.pt", "hrm/train", "hrm"])
def test_tensors_and_arrays_give_them_too(project, path):
    (project.root / "satnet").mkdir()
    for name, half in (("features", 0), ("labels", 1)):
        hot = torch.from_numpy(DIGITS[:, half, :, None] == np.arange(1, 10))
        torch.save(hot.float().view(-1, 9, 9, 9), project.root / f"satnet/{name}.pt")
    save_arrays(project.root / "hrm/train", DIGITS)
    assert project.cli("data", "import", path, "--name=mine").status == 0
    assert np.array_equal(stored(project), rows_of(LINES))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (f"{'0' * 81},{'123456789' * 9}", "the solution has a digit twice in one column"),
        (f"{'0' * 81},{''.join(('123456789' * 2)[n : n + 9] for n in range(9))}", "in one box"),
        (f"{'0' * 81},{PAIRS[0][1][1] + PAIRS[0][1][1:]}", "twice in one row"),
        (f"{PAIRS[0][1][1] + '0' * 80},{PAIRS[0][1]}", "has a digit that the solution lacks"),
        (f"{PAIRS[0][0]},{PAIRS[0][0]}", "the solution has a blank"),
        (f"{PAIRS[0][1]},{PAIRS[0][1]}", "the puzzle has no blank"),
        (f"{'1' * 79},{PAIRS[0][1]}", "79 cells and not 81, as if its leading zeros were lost"),
        ("4.3E+78,8.64371E+80", "a board was rounded"),
        (PAIRS[0][0], "not a puzzle and its solution"),
        ("oops,no", "not a puzzle and its solution"),
    ],
)
def test_a_bad_board_is_refused_with_its_line_or_skipped(project, bad, cause):
    (project.root / "a.csv").write_text("\n".join(["p,s", *LINES[:3], bad, *LINES[3:]]))
    ran = project.cli("data", "import", "a.csv", "--name=mine")
    assert (ran.status, "a.csv:5: " in ran.err, cause in ran.err) == (2, True, True), ran.err
    assert not (project.root / "data/mine").exists()
    ran = project.cli("data", "import", "a.csv", "--name=mine", "--skip-bad-rows")
    assert "skipped 1 bad row" in ran.out
    assert np.array_equal(stored(project), rows_of(LINES))


@pytest.mark.parametrize(
    ("digits", "cause"),
    [
        (DIGITS - 1, "row 0: a cell is no digit"),
        (np.ones((2, 2, 900), int), "Sudoku's are [boards, 81]"),
    ],
)
def test_other_arrays_are_refused(project, digits, cause):
    save_arrays(project.root / "hrm/train", digits)
    flags = ["--problem=sudoku"] if digits.shape[2] != 81 else []
    ran = project.cli("data", "import", "hrm", "--name=mine", *flags)
    assert (ran.status, cause in ran.err) == (2, True), ran.err


def test_a_text_with_a_long_number_is_still_a_text(project):
    (project.root / "pi.txt").write_text(f"Digits: {'314159265' * 9}\n{'.' * 81}\n")
    assert (
        "bytes of text"
        in project.cli("data", "import", "pi.txt", "--problem=text", "--name=pi").out
    )


def test_by_default_a_folder_trains_on_one_copy_of_each_puzzle_and_tests_on_its_test(project):
    easy = sudoku_lines(10, [41, 45])
    (project.root / "set").mkdir()
    (project.root / "set/train.csv").write_text("\n".join(easy + copies(easy) + copies(easy, 1)))
    (project.root / "set/test.csv").write_text("\n".join(LINES))
    said = project.cli("data", "import", "set", "--name=sudoku_easy").out
    assert ("symmetries: 40." in said, "Kept for tests: 12." in said) == (True, True)
    assert project.run(project.write(TINY)).status == 0
    assert project.table("runs")[["train_data", "train_examples"]].values.tolist() == [[45, 20]]
    curves = project.table("curves")
    assert {*zip(curves.evaluation, curves.examples, strict=True)} == {("40 to 60 blanks", 12)}
    assert "up to 45 blanks" in project.report()


def test_a_turned_copy_of_a_training_puzzle_is_not_unseen(project):
    easy, new = sudoku_lines(20, 45), sudoku_lines(30, 45, seed=1)
    project.import_sudoku("sudoku_easy", easy)
    project.import_sudoku("other", copies(easy) + new)
    spec = project.write(TINY + "evaluate: [{data_source: other, iterations: 2}]")
    ran = project.cli("plan", spec)
    assert (ran.status, "20 of its 50 are not new to the run" in ran.err) == (2, True), ran.err
    project.import_sudoku("few", copies(easy[:1]) + sudoku_lines(100, 45, seed=2))
    assert project.run(spec, "--set=evaluate.0.data_source=few").status == 0
    assert set(project.table("curves").examples) == {100}


@pytest.mark.parametrize(
    "base",
    [
        "method: unrolled, carry: true, segments: 3, state_noise: 0.1",
        "halting: act, halting_reads: least",
        "model: transformer, heads: 1, recompute: true",
        "model: dt, augment: false, val_examples: 3",
    ],
)
def test_it_trains_resumes_and_is_tested_on_sizes_and_ranges(project, base):
    project.import_easy_and_hard_sudoku()
    tests = """
evaluate:
  - {iterations: 2, examples: 5}
  - {data_source: sudoku_hard, data: [50, 60, {from: 47, to: 49}], iterations: 2}
probes: [{kind: convergence, data_source: sudoku_hard, data: {from: 50, to: 51}, iterations: 3}]
"""
    assert_resumes(
        project, project.write(TINY.replace("}", f", train_examples: 40, {base}}}") + tests)
    )
    curves = project.table("curves").drop_duplicates("evaluation")
    assert curves[["evaluation", "data", "examples"]].values.tolist() == [
        ["held-out up to 45 blanks", "[1, 45]", 5],
        ["50 blanks, of sudoku_hard", "50", 4],
        ["60 blanks, of sudoku_hard", "60", 4],
        ["47 to 49 blanks, of sudoku_hard", "[47, 49]", 12],
    ]


def test_a_searchs_winner_keeps_its_range_and_its_restarts(project):
    project.import_easy_and_hard_sudoku()
    hard = "data_source: sudoku_hard, data: {from: 47, to: 64}, examples: 18, iterations: 2"
    search = f"search: {{space: {{lr: {{choice: [0.1, 0.2]}}}}, samples: 2, objective: {{{hard}}}}}"
    spec = project.write(f"{TINY}{search}\nevaluate: [{{{hard}, restarts: 2, noise_every: 1}}]")
    assert project.run(spec).status == 0
    best = project.root / "results/sweeps/spec/best.yaml"
    assert yaml.safe_load(best.read_text())
    assert (project.run(str(best)).status, project.events) == (0, [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("evaluate.0.data=70", 'asks for 70 blanks, but "sudoku_easy" has only 41 to 45 blanks'),
        ("evaluate.0.data=90", "a board has only 81 cells"),
        ("evaluate.0.data=45", "overlaps the run's training examples"),
        ("evaluate.0.data={from: 9, to: 3}", "Swap them"),
        ("train_data=30", 'asks for up to 30 blanks, but "sudoku_easy" has only 41 to 45'),
        ("train_examples=51", 'needs 51 examples of up to 45 blanks, but "sudoku_easy" has 50'),
        ("train_mix=41", "trains on every size up to train_data"),
        ("val_data=43", "trains on every size up to train_data"),
        ("data_source=other", "dtsweep data import FILE --name other"),
        ("data_source=generated", "needs an imported data set"),
    ],
)
def test_a_mistake_is_named(project, change, message):
    project.import_easy_and_hard_sudoku()
    ran = project.cli(
        "plan", project.write(TINY + "evaluate: [{iterations: 2}]"), f"--set={change}"
    )
    assert (ran.status, message in ran.err) == (2, True), ran.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("augment=true", "is for sudoku"),
        ("model=peers", "is for sudoku"),
        ("evaluate.0.data={from: 4, to: 6}", "is a range"),
    ],
)
def test_other_problems_refuse_what_is_sudokus(project, change, message):
    ran = project.cli("plan", project.tiny(), f"--set={change}")
    assert (ran.status, message in ran.err) == (2, True), ran.err


def test_the_published_sets_have_their_counts(project, shared):
    for name, said in (
        ("satnet", "10,000 boards with 39 to 50"),
        ("rrn_test", "18,000 boards with 47 to 64"),
    ):
        file = shared / f"data/sudoku/{name}.csv.gz"
        assert said in project.cli("data", "import", str(file), "--name", name).out


RECORDS = [
    {"id": n, "question": p.replace("0", "."), "answer": s} for n, (p, s) in enumerate(PAIRS)
]
GRIDS = [{"puzzle": p.reshape(9, 9).tolist(), "solution": s.tolist()} for p, s in DIGITS]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("boards.json", json.dumps(RECORDS).encode()),
        ("boards.json", json.dumps(GRIDS, indent=1).replace(" 0,", " null,").encode("utf-16")),
        ("boards.json", json.dumps({"version": 1, "data": RECORDS}).encode()),
        (
            "boards.json",
            json.dumps({"x": [p for p, _ in PAIRS], "y": [s for _, s in PAIRS]}).encode(),
        ),
        ("boards.json", "\r\n".join(map(json.dumps, RECORDS)).encode("utf-8-sig")),
        ("boards.jsonl.gz", gzip.compress("\n".join(map(json.dumps, GRIDS)).encode())),
        ("boards.parquet", pd.DataFrame(RECORDS).to_parquet()),
        ("boards.parquet", pd.DataFrame(GRIDS).to_parquet()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_boards_in_a_table_are_those_of_a_text(project, name, content):
    (project.root / name).write_bytes(content)
    ran = project.cli("data", "import", name, "--name=mine")
    assert ran.status == 0, ran.err
    assert np.array_equal(stored(project), rows_of(LINES))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("bank.txt", "".join(f"91fffa387c95 {p}  2.5\n" for p, _ in PAIRS), "but no solutions"),
        ("bank.json", json.dumps([p for p, _ in PAIRS]), "but no solutions"),
        ("four.csv", "Puzzle,Solution\n" + "1342043100233204,1342243141233214\n" * 3, "of 4x4"),
        ("six.csv", f"{'102030' * 6},{'123456' * 6}\n" * 3, "only 9x9 Sudoku is taken"),
        ("book.txt", "Call me Ishmael.\n", "lines such as 'Call me Ishmael.'"),
        ("scores.csv", "name,score\na,1\n", "add `--problem text`"),
        ("chat.jsonl", '{"text": "Hello"}\n', "holds no Sudoku"),
        ("cut.json", json.dumps(RECORDS)[:-9], "cannot be read as a table"),
        ("weights.bin", "\1\2\3\4\0" * 9, "holds binary data"),
    ],
    ids=lambda value: value[:10],
)
def test_what_is_not_known_is_described_and_never_taken_for_text(project, name, content, words):
    (project.root / name).write_text(content)
    ran = project.cli("data", "import", name, "--name=mine")
    assert (ran.status, words in " ".join(ran.err.split())) == (2, True), ran.err
    assert project.json("data", "list") == []
