import gzip

import chess
import numpy as np
import pytest

from dtsweep.datasets import lichess
from dtsweep.datasets.compressed import zstd
from tests.project import HEADER, puzzle_lines

LINES = puzzle_lines(60)
TEXT = "\n".join([HEADER, *LINES]) + "\n"


def imported(project, content, *flags, name="x"):
    (project.root / "in.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return project.cli("data", "import", "in.csv", "--name", name, *flags)


def rows(project, name="x"):
    return np.load(project.root / f"data/{name}/chess/rows.npy")


def test_the_first_move_is_played_and_the_second_is_the_answer(project):
    text = f"""{HEADER}
a,4k3/8/8/8/8/8/1p6/4K2R w K - 0 1,e1g1 b2b1q,900
b,4k3/3p4/8/4P3/8/8/8/4K3 b - - 0 1,d7d5 e5d6,800
"""
    assert imported(project, text).status == 0
    white, black = (
        {int(i): int(row[i]) for i in np.flatnonzero(row[:64])} for row in rows(project)
    )
    assert white == {4: 1, 36: 6, 35: 12, 60: 7}
    assert black == {4: 1, 49: 6, 62: 7, 61: 11}  # The ranks are flipped, and white has castled.
    assert rows(project)[:, 64:].tolist() == [[36, 43, 0], [49, 57, 1]]


def test_puzzles_are_sorted_by_rating_and_ties_keep_their_order(project):
    imported(project, TEXT)
    by_rating = sorted(LINES, key=lambda line: int(line.split(",")[3]))
    renumbered = [f"{line.rsplit(',', 6)[0]},{100 + i}" for i, line in enumerate(by_rating)]
    imported(project, "\n".join(renumbered), name="sorted")
    np.testing.assert_array_equal(rows(project), rows(project, "sorted"))


def reordered(text):
    return "\n".join(",".join(line.split(",")[::-1]) for line in text.splitlines())


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(TEXT.encode()),
        zstd.compress(TEXT.encode()),
        zstd.compress(TEXT[:999].encode()) + zstd.compress(TEXT[999:].encode()),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace(",", "\t").encode("utf-16"),
        TEXT.replace(",", ";"),
        "My puzzles\n\n" + TEXT.replace("\n", "\n,,,\n"),
        "\n".join(LINES),
        reordered(TEXT),
    ],
    ids=["gz", "zst", "frames", "bom", "utf16", "semicolons", "title", "no header", "reordered"],
)
def test_every_way_of_saving_gives_the_same_data(project, saved):
    imported(project, TEXT)
    assert imported(project, saved, name="y").status == 0
    np.testing.assert_array_equal(rows(project), rows(project, "y"))
    listed = [(d["name"], d["problem"], d["examples"]) for d in project.json("data", "list")]
    assert listed == [("x", "chess", 60), ("y", "chess", 60)]


def test_files_as_people_keep_them_import_whole(project, shared):
    files = sorted((shared / "data/lichess_as_saved").iterdir())
    for file in files:
        project.cli("data", "import", str(file), "--name", file.stem)
    assert [data_set["examples"] for data_set in project.json("data", "list")] == [200] * 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zstd.compress(TEXT.encode())[:-20], "cut short"),
        (gzip.compress(TEXT.encode())[:-20], "cut short"),
        (TEXT.replace("Rating,", "Level,"), "in.csv:1: the header has no column Rating"),
        (TEXT + "z,nonsense,e2e4 e7e5,900", 'in.csv:62: "nonsense" is not a position'),
        (TEXT + LINES[0].split(",")[0] + "," + LINES[0].split(",")[1] + ",e2e5 e7e5,9", "legal"),
        (TEXT + LINES[0].rsplit(",", 6)[0] + ",hard", 'the rating "hard"'),
        (HEADER, "holds no puzzles"),
        (b"\x89PNG\r\n\x1a\n\x00\x00", "is a png file of binary data"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_explained_and_nothing_is_imported(project, content, message):
    ran = imported(project, content)
    assert (ran.status, project.json("data", "list")) == (2, [])
    assert message in ran.err


@pytest.mark.parametrize("rating", ["1964", "1964.0", "1.964E+03", '"1,964"', "1\xa0964"])
def test_a_rating_may_be_written_as_a_spreadsheet_writes_it(project, rating):
    assert "rated 1964 to 1964" in imported(project, f"{LINES[0].rsplit(',', 6)[0]},{rating}").out


def test_bad_rows_can_be_skipped_and_are_counted(project):
    ran = imported(project, TEXT + "z,nonsense\n", "--skip-bad-rows")
    assert "60 puzzles" in ran.out
    assert "skipped 1 bad row" in ran.out


def test_a_file_of_many_chunks_keeps_its_order_and_its_line_numbers(project, monkeypatch):
    imported(project, TEXT)
    monkeypatch.setattr(lichess, "CHUNK_ROWS", 7)
    assert "in.csv:62: " in imported(project, TEXT + "z,nonsense\n", name="y").err
    assert imported(project, TEXT, name="y").status == 0
    np.testing.assert_array_equal(rows(project), rows(project, "y"))


def test_positions_are_read_as_python_chess_reads_them():
    for fen in (line.split(",")[1] for line in puzzle_lines(400)):
        assert vars(lichess._board(fen)) == vars(chess.Board(fen))


def test_a_name_is_never_given_to_other_data(project):
    imported(project, TEXT)
    assert imported(project, TEXT).status == 0
    assert imported(project, "\n".join(LINES[:5])).status == 2
    assert len(rows(project)) == 60
    assert [imported(project, TEXT, name=n).status for n in ("../x", "generated")] == [2, 2]


def test_chess_trains_and_its_runs_follow_the_data_under_any_name(project):
    project.import_puzzles()
    project.import_puzzles(name="copy")
    small = ["train_data=100", "batch_size=20", "width=4", "evaluate=[{}, {data: {next: 20}}]"]
    sets = [word for assignment in small for word in ("--set", assignment)]
    assert project.run("chess_quick", *sets).status == 0
    summary = project.table("summary", "chess_quick")
    assert summary.evaluation.tolist() == ["puzzles 100 to 120", "the next 20"]
    assert project.run("chess_quick", *sets, "--set", "data_source=copy").status == 0
    assert project.events == []
