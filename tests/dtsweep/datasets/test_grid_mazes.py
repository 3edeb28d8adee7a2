import gzip
import json

import numpy as np
import pytest

from dtcore.data import generate
from dtcore.problems.mazes import OPEN, PATH
from tests.project import maze_lines

MAZES = {split: generate("grid_mazes", 9, 12, split).rows for split in ("train", "test")}
HEADER = "source,question,answer,rating"
AS_SAVED = {
    "plain": lambda lines: "\n".join([HEADER, *lines]).encode(),
    "by Excel": lambda lines: (
        "\r\n".join([HEADER, *lines, ""]).replace(",", ";").encode("utf-8-sig")
    ),
    "quoted": lambda lines: "\n".join('"' + s.replace(",", '","') + '"' for s in lines).encode(),
    "packed": lambda lines: gzip.compress("\n".join(lines).encode()),
    "only boards": lambda lines: "\n".join("\t".join(s.split(",")[1:3]) for s in lines).encode(),
}


def stored(project, part):
    return np.load(project.root / f"data/hard/grid_mazes/{part}/rows.npy")


def save_as_trm_does(folder, inputs, labels):
    folder.mkdir(parents=True)
    np.save(folder / "all__inputs.npy", inputs.reshape(len(inputs), -1))
    np.save(folder / "all__labels.npy", labels.reshape(len(inputs), -1))
    (folder / "dataset.json").write_text(json.dumps({"ignore_label_id": 0}))


@pytest.mark.parametrize("form", AS_SAVED)
def test_csv_files_as_people_save_them(project, form):
    (folder := project.root / "files").mkdir()
    for split, mazes in MAZES.items():
        (folder / f"{split}.csv").write_bytes(AS_SAVED[form](maze_lines(mazes)))
    ran = project.cli("data", "import", "files", "--name=hard")
    assert (ran.status, "12 mazes as train-9" in ran.out, "ties" in ran.out) == (0, True, False)
    for split, mazes in MAZES.items():
        np.testing.assert_array_equal(stored(project, f"{split}-9"), mazes)


def test_trms_folders_of_9x9_mazes_are_not_taken_for_sudoku(project):
    numbers = np.array([1, 2, 5, 3, 4], dtype=np.uint8)
    for split, mazes in MAZES.items():
        questions = np.where(mazes == PATH, OPEN, mazes)
        save_as_trm_does(project.root / "files" / split, numbers[questions], numbers[mazes])
    assert project.cli("data", "import", "files", "--name=hard").status == 0
    np.testing.assert_array_equal(stored(project, "test-9"), MAZES["test"])


def test_another_task_in_trms_layout_is_imported_as_tokens(project):
    for split, seed in (("train", 0), ("test", 1)):
        tokens = np.random.default_rng(seed).integers(0, 12, (30, 16))
        save_as_trm_does(project.root / "files" / split, tokens, tokens[:, ::-1])
    assert "`problem: arrays`" in project.cli("data", "import", "files", "--name=arc").out
    text = (
        "base: {problem: arrays, data_source: arc, model: trm, width: 8, epochs: 1, batch_size: 8}"
    )
    assert project.run(project.write(f"{text}\nevaluate: {{iterations: 2}}")).status == 0


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda line: line.replace("o", " ", 1), "its answer is not a shortest path"),
        (lambda line: line.replace("#", " ", 1), "its answer is for another maze"),
        (lambda line: line.replace("#", "", 1), "its boards have 80 and 81 cells"),
        (lambda line: line.replace("#", "?", 1), "this is not a maze and its answer"),
        (lambda line: line.replace("G", "S"), "it needs one start and one goal"),
        (
            lambda line: line.replace("G", " ").replace("S", " "),
            "this is not a maze and its answer",
        ),
        (lambda line: line.replace("#", " "), "its answer is not a shortest path"),
        (lambda line: line.partition(",")[0], "this is not a maze and its answer"),
    ],
)
def test_a_bad_maze_is_named_or_skipped(project, change, fault):
    lines = maze_lines(MAZES["test"])
    lines[3] = change(lines[3])
    (project.root / "test.csv").write_text("\n".join([HEADER, *lines]))
    ran = project.cli("data", "import", "test.csv", "--name=hard")
    assert (ran.status, f"test.csv:5: {fault}" in ran.err) == (2, True)
    ran = project.cli("data", "import", "test.csv", "--name=hard", "--skip-bad-rows")
    assert "11 mazes as test-9, and skipped 1 bad row" in ran.out


def test_flipped_mazes_are_kept_and_a_file_must_say_what_it_is_for(project):
    (project.root / "some.csv").write_text("\n".join(maze_lines(MAZES["test"][:, ::-1])))
    assert "either train or test" in project.cli("data", "import", "some.csv", "--name=a").err
    (project.root / "some.csv").rename("flipped_test.csv")
    ran = project.cli("data", "import", "flipped_test.csv", "--name=a")
    assert (ran.status, "break ties otherwise" in ran.out) == (0, True)
