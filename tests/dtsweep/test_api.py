"""`run_sweep` where it starts no Ray. `test_docs.py` runs the manual's script, which does."""

import signal
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

from dtsweep.api import UserError, load_network, run_sweep
from tests.manual import write_own_classes


def test_changes_are_as_the_flags_and_the_scripts_handlers_come_back(project):
    sets = ["--set=grid.alpha=[0, 1]", "--set=clip=null", "--set=description='a: b'"]
    project.run("tiny.yaml", *sets, "--only=baseline")
    before = signal.getsignal(signal.SIGINT)
    changes = {"grid.alpha": np.linspace(0, 1, 2), "clip": None, "description": "a: b"}
    done = run_sweep(project.root / "tiny.yaml", changes, name="again", reports="pages")
    assert (done.name, done.finished, done.failures) == ("again", True, {})
    assert done.table("runs").run_id.tolist() == project.table("runs", "tiny").run_id.tolist()
    assert done.report == project.root / "pages/again.html"
    assert "a: b" in done.report.read_text()
    assert signal.getsignal(signal.SIGINT) is before


def test_a_mistake_raises_before_anything_is_written(project):
    with pytest.raises(UserError, match='Did you mean "lr"'):
        run_sweep("tiny.yaml", {"learning_rate": 1})
    with ThreadPoolExecutor() as pool, pytest.raises(UserError, match="main thread"):
        pool.submit(run_sweep, "tiny.yaml").result()
    assert not (project.root / "results").exists()


def test_each_result_keeps_its_own_runs_when_a_later_call_takes_its_name(project):
    for lr in (1e-4, 3e-2):
        project.run("tiny.yaml", f"--set=lr={lr}")
    with mock.patch("dtsweep.report.files.render", return_value={"svg": b"", "pdf": b""}):
        done = {lr: run_sweep("tiny.yaml", {"lr": lr}) for lr in (1e-4, 3e-2)}
    assert [result.table("runs").lr.tolist() for result in done.values()] == [[1e-4], [3e-2]]


@pytest.mark.parametrize("seeds", [range(2), np.arange(2), (0, 1), np.int64(2), iter([0, 1])])
def test_a_change_may_be_any_of_pythons_sequences(project, seeds):
    project.run("tiny.yaml", "--set=seeds=2")
    with mock.patch("dtsweep.report.files.render", return_value={"svg": b"", "pdf": b""}):
        assert run_sweep("tiny.yaml", {"seeds": seeds}).table("runs").seed.tolist() == [0, 1]


@pytest.mark.parametrize(
    "arguments",
    [
        {"changes": {"model": object}},
        {"changes": {"seeds": range(10**12)}},
        {"results": "s3://bucket/x"},
        {"results": "tiny.yaml/x"},
        {"max_hours": 0},
    ],
    ids=str,
)
def test_bad_arguments_raise_user_error(project, arguments):
    with pytest.raises(UserError):
        run_sweep("tiny.yaml", **arguments)


def test_load_network_raises_nothing_but_user_error(project):
    write_own_classes(project.root)
    project.run(project.tiny("arms: {own: {model: gated:Gated}, plain: {}}"))
    custom, plain = project.table("runs").run_id
    with pytest.raises(UserError, match='Use "best", "last" or'):
        load_network(plain, weights="first")
    project.store.run(plain).checkpoint.write_bytes(b"x")
    with pytest.raises(UserError, match="is damaged"):
        load_network(plain)
    for file in project.root.rglob("gated.py"):
        file.write_text(file.read_text().replace("propose", "other"))
    with pytest.raises(UserError, match="It was trained with the code in"):
        load_network(custom)
