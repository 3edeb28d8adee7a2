import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch

from dtcore.data import generate, training_selections
from dtcore.problems import PROBLEMS
from dtsweep.datasets import archives
from dtsweep.store.catalog import Catalog

theirs = pytest.importorskip("easy_to_hard_data", reason="`make install` installs it")
SUMS = ("--problem=prefix_sums", "--size=4", "--size=512", "--examples=60")
MAZES = ("--problem=mazes", "--size=9", "--examples=30")


def export(project, *arguments, name="generated"):
    ran = project.cli("data", "export", name, "files", *arguments)
    assert ran.status == 0, ran.err
    return project.root / "files"


def listed(project):
    return [
        (d["name"], d["problem"], d["part"], d["examples"]) for d in project.json("data", "list")
    ]


def assert_equal(tensors, arrays):
    for tensor, array in zip(tensors, arrays, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array)
    assert [tensor.dtype for tensor in tensors] == [torch.float32, torch.int64]


def test_their_classes_load_our_sums_and_mazes_and_give_our_tensors(project):
    export(project, *SUMS)
    root = str(export(project, *MAZES))
    sums = theirs.PrefixSumDataset(root, num_bits=512, download=False)
    assert_equal(sums[:], generate("prefix_sums", 512, 60, "train").encode())
    for stream in ("train", "test"):
        mazes = theirs.MazeDataset(root, train=stream == "train", size=9, download=False)
        assert_equal(mazes[:], generate("mazes", 9, 30, stream).encode())


def test_their_class_loads_our_puzzles_and_with_blacks_ranks_flipped_gives_our_tensors(project):
    project.import_puzzles(50)
    root = str(export(project, name="lichess"))
    boards, targets, who = theirs.ChessPuzzleDataset(root, idx_start=0, idx_end=50, download=False)[
        :
    ]
    black = (who == 1).squeeze(1)
    assert 0 < black.sum() < 50
    boards[black], targets[black] = boards[black].flip(2), targets[black].flip(1)
    rows = np.load(project.root / "data/lichess/chess/rows.npy")
    assert_equal((boards, targets), PROBLEMS["chess"].encode(rows))


@pytest.mark.parametrize("flipped", [True, False])
def test_puzzles_come_back_the_same_with_their_targets_either_way_up(project, flipped):
    project.import_puzzles(50)
    file = export(project, name="lichess") / "chess_data/targets.pth"
    torch.save(torch.load(file).flip([] if flipped else [1]), file)
    assert project.cli("data", "import", "files", "--name", "back").status == 0
    for name in ("rows", "ratings"):
        back, first = (
            np.load(project.root / f"data/{n}/chess/{name}.npy") for n in ("back", "lichess")
        )
        np.testing.assert_array_equal(back, first)


def test_sums_and_mazes_come_back_the_same_from_the_root_or_from_one_folder(project):
    export(project, *SUMS)
    export(project, *MAZES)
    assert project.cli("data", "import", "files", "--name", "all").status == 0
    assert project.cli("data", "import", "files/maze_data_test_9", "--name", "one").status == 0
    assert listed(project) == [
        ("all", "mazes", "test-9", 30),
        ("all", "mazes", "train-9", 30),
        ("all", "prefix_sums", "4", 60),
        ("all", "prefix_sums", "512", 60),
        ("one", "mazes", "test-9", 30),
    ]
    stored = np.load(project.root / "data/one/mazes/test-9/rows.npy")
    np.testing.assert_array_equal(stored, generate("mazes", 9, 30).rows)


def rewrite(change):
    def damage(file):
        if file.suffix == ".npy":
            np.save(file, change(np.load(file)))
        else:
            torch.save(torch.as_tensor(change(torch.load(file).numpy()).copy()), file)

    return damage


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("chess_data/targets.pth", rewrite(lambda a: a[:, :, ::-1]), "flipped or not"),
        ("chess_data/data.pth", lambda f: f.write_bytes(f.read_bytes()[:-99]), "is damaged"),
        ("chess_data/who_moves.pth", lambda f: f.unlink(), "who_moves.pth is missing"),
        ("prefix_sums_data/4_targets.pth", rewrite(lambda a: 1 - a), "example 0 (from 0) is not"),
        ("prefix_sums_data/4_targets.pth", rewrite(lambda a: a[1:]), "has the shapes"),
        ("maze_data_test_9/inputs.npy", rewrite(lambda a: a * 255), "not valid for mazes"),
    ],
)
def test_a_bad_folder_is_explained_and_nothing_of_it_is_imported(project, file, damage, message):
    project.import_puzzles(50)
    export(project, name="lichess")
    export(project, *SUMS)
    damage(export(project, *MAZES) / file)
    ran = project.cli("data", "import", "files", "--name", "bad")
    assert (ran.status, len(listed(project))) == (2, 1)
    assert message in ran.err


def test_an_export_replaces_no_file(project):
    file = export(project, *SUMS) / "prefix_sums_data/4_data.pth"
    before = file.read_bytes()
    ran = project.cli("data", "export", "generated", "files", *SUMS[:3], "--size=5")
    assert (ran.status, file.read_bytes()) == (2, before)
    assert len([path for path in (project.root / "files").rglob("*") if path.is_file()]) == 4


def test_stored_sums_are_split_apart_and_tested_whole(project):
    export(project, *SUMS)
    project.cli("data", "import", "files", "--name", "mine")
    spec = project.tiny("base: {data_source: mine}\nevaluate: [{}, {data: 512}]")
    assert project.run(spec).status == 0
    assert project.table("curves").groupby("evaluation").examples.max().to_dict() == {
        "512 bits": 60,
        "held-out 4 bits (training examples)": 10,
    }
    (cell,) = project.plan(spec).sweep.cells
    selections = [*training_selections(cell.settings), cell.evaluations[0].selection]
    train, held_out, tested = (
        set(Catalog(project.root / "data").examples(s).indices) for s in selections
    )
    assert (len(train), len(train | held_out), len(train | held_out | tested)) == (40, 50, 60)

    for change, message in {
        "evaluate=4": "overlaps the run's training examples",
        "train_examples=61": 'needs 61 examples of 4 bits, but "mine" has 60',
        "evaluate=48": "with the part 48",
        "search={space: {lr: {choice: [1]}}, samples: 1, objective: {data: 512}}": (
            "overlaps the objective examples"
        ),
    }.items():
        ran = project.run(spec, "--set", change)
        assert ran.status == 2
        assert message in ran.err


def test_a_searchs_stored_examples_are_apart_from_the_tests(project):
    export(project, *SUMS)
    project.cli("data", "import", "files", "--name", "mine")
    search = "{space: {lr: {choice: [1]}}, samples: 1, objective: {data: 512, examples: 20}}"
    text = f"base: {{data_source: mine}}\nevaluate: {{data: 512, examples: 40}}\nsearch: {search}"
    evaluations = project.plan(project.tiny(text)).studies[0].winner_template.evaluations
    examples = (Catalog(project.root / "data").examples(test.selection) for test in evaluations)
    assert sorted(index for batch in examples for index in batch.indices) == list(range(60))


def archive_of(folder, *extra):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(folder, folder.name)
        for member in extra:
            archive.addfile(member)
    return packed.getvalue()


def test_an_archive_cannot_write_outside_its_folder(project):
    link = tarfile.TarInfo("prefix_sums_data/link.pth")
    link.type, link.linkname = tarfile.SYMTYPE, str(project.root / "tiny.yaml")
    names = ("../../../escaped.pth", "../escaped.pth", str(project.root / "escaped.pth"))
    packed = archive_of(
        export(project, *SUMS) / "prefix_sums_data", link, *map(tarfile.TarInfo, names)
    )
    (project.root / "sums.tar.gz").write_bytes(packed)
    assert project.cli("data", "import", "sums.tar.gz", "--name", "mine").status == 0
    assert len(listed(project)) == 2
    assert not [*project.root.rglob("escaped.pth"), *project.root.rglob("link.pth")]


class Mirror(BaseHTTPRequestHandler):
    """Each request gets the next of the server's `faults`, and then the truth."""

    def do_GET(self):
        server, start = self.server, int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.requests.append((self.path, start))
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, int):
            self.send_error(fault)
            return
        if fault == "no ranges":
            start = 0
        body = bytearray(server.archive[start:])
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if fault == "corrupt":
            body[len(body) // 2] ^= 1
        self.wfile.write(body[:1000] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(project, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(archives, "FIRST_PAUSE_SECONDS", 0)
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        monkeypatch.setattr(archives, "BASE_URL", f"http://127.0.0.1:{server.server_port}/v2/")
        server.archive = archive_of(export(project, *SUMS) / "prefix_sums_data")
        server.requests, server.faults = [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        ([], [0]),
        (["cut"] * 6, [0, 1000, 2000, 3000, 4000, 5000, 6000]),
        (["cut", "no ranges"], [0, 1000]),
        (["cut", "corrupt"], [0, 1000, 0]),
        ([503, 429], [0, 0, 0]),
    ],
    ids=str,
)
def test_a_download_resumes_and_retries(project, mirror, faults, starts):
    mirror.faults += faults
    assert project.cli("data", "fetch", "prefix_sums").status == 0
    assert "already here" in project.cli("data", "fetch", "prefix_sums").out
    assert mirror.requests == [("/v2/prefix_sums_data.tar.gz", start) for start in starts]
    assert [row[::2] for row in listed(project)] == [("official", "4"), ("official", "512")]
    assert [folder.name for folder in (project.root / "data").iterdir()] == ["official"]


@pytest.mark.parametrize(
    ("faults", "message"),
    [(["corrupt"] * 5, "corrupt"), ([404], "404"), ([500] * 5, "500")],
    ids=str,
)
def test_a_download_that_fails_says_why_and_leaves_nothing(project, mirror, faults, message):
    mirror.faults += faults
    ran = project.cli("data", "fetch", "prefix_sums")
    assert (ran.status, len(mirror.requests)) == (1, len(faults))
    assert message in ran.err
    assert list((project.root / "data").iterdir()) == []


def test_the_next_command_goes_on_where_a_download_stopped(project, mirror):
    mirror.faults += ["cut", 404]
    assert (project.cli("data", "fetch", "prefix_sums").status, listed(project)) == (1, [])
    assert project.cli("data", "fetch", "prefix_sums").status == 0
    assert mirror.requests[-1][1] == 1000


def test_plan_names_the_command_that_fetches_a_maze_archive(project, mirror):
    assert "`dtsweep data fetch mazes --part train-9`" in project.cli("plan", "figure_05").err
    mirror.archive = archive_of(export(project, *MAZES) / "maze_data_train_9")
    assert project.cli("data", "fetch", "mazes", "--part", "train-9").status == 0
    assert mirror.requests == [("/v2/maze_data_train_9.tar.gz", 0)]
    assert listed(project) == [("official", "mazes", "train-9", 30)]
    assert "Choose from: train-9" in project.cli("data", "fetch", "mazes", "--part", "9").err


def test_an_archive_that_the_import_refuses_is_not_downloaded_again(project, mirror):
    (folder := project.root / "prefix_sums_data").mkdir()
    (folder / "4_data.pth").write_text("not a tensor")
    mirror.archive = archive_of(folder)
    for _ in range(2):
        ran = project.cli("data", "fetch", "prefix_sums")
        assert (ran.status, "The download is kept" in ran.err) == (2, True)
    assert [start for _, start in mirror.requests] == [0, len(mirror.archive)]
