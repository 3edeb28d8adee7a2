"""The chores of an ordinary week, each with one command."""

import io
import shutil
import stat
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import torch

from dtsweep.api import UserError, load_network, trace
from dtsweep.store.locks import try_lock
from tests.dtsweep.own_net import write_net
from tests.project import SEARCH

MINE = "base: {model: 'mine:Mine'}\n"
PACKED = Path(__file__).parents[1] / "packed" / "format_2.zip"


def test_why_names_what_differs_from_the_nearest_run(project):
    write_net(project)
    spec = project.tiny("arms: {Ours: {}, Mine: {model: 'mine:Mine'}}\nbase: {scheduler: cosine}")
    assert "no run of prefix_sums is stored" in project.cli("plan", spec, "--why").out
    project.run(spec)
    ours, mine = project.table("runs").run_id

    def why(*changes):
        return list(project.json("plan", spec, "--why", *changes)["why"].values())

    assert why("--only=Ours", "--set=lr=0.5", "--set=lr_factor=0.5") == [
        {"run_id": ours, "differences": ["lr is 0.5, and was 0.01"]}
    ]
    assert why("--only=Ours", "--set=seeds=2")[0]["differences"] == ["seed is 1, and was 0"]
    write_net(project, "state = state / 2")
    (edited,) = why()
    assert (edited["run_id"], edited["differences"][0][:18]) == (mine, "mine.py was edited")
    assert mine in project.cli("plan", spec, "--why").out


def test_what_a_users_class_prints_is_in_the_log_and_a_breakpoint_does_not_hang(project):
    write_net(project, "print('at', done); breakpoint()")
    spec = project.tiny(MINE)
    assert project.json("plan", spec)["epochs_to_train"] == 3
    ran = project.run(spec)
    (run,) = project.store.runs()
    assert "at 1" not in ran.out + ran.err
    assert (
        f"warned in 1 run. Each has that in its log, as in results/runs/{run.path.name}" in ran.out
    )
    assert all(line in run.log.read_text() for line in (" at 1\n", "use `run --debug`"))


def test_a_replaced_sweep_is_named_and_can_be_opened(project):
    spec = project.tiny("seeds: 2")
    assert "replaces" not in project.run(spec).out
    assert "replaces" not in project.run(spec, "--set=seeds=3").out
    whole, ran = project.table("curves"), project.run(spec, "--set=seeds=1")
    assert "leaves out 2 of its runs. To see it as it was, run `dtsweep report 'spec~1'`" in ran.out
    assert project.table("curves", "spec~1").equals(whole)
    assert project.cli("report", "spec~1").out == "Report: reports/spec~1.html\n"
    assert project.json("sweeps")["sweeps"][0]["earlier"] == ["spec~1", "spec~2"]
    assert "has 2 earlier versions" in project.cli("status", "spec~3").err
    assert "Deleted 1 run" in project.cli("remove", "spec~1", "--delete").out
    assert len(project.table("runs", "spec~1")) == 2


def test_remove_frees_what_only_that_sweep_has(project):
    for name, text in (("a", "seeds: 3"), ("b", "seeds: 1"), ("gone", "seeds: [7]")):
        project.run(project.tiny(text, name))
    project.run(project.tiny("base: {init_from: {sweep: a}}\nseeds: [1]", "child"))
    assert "until `dtsweep clean --delete`" in project.cli("remove", "gone").out
    unshared = project.store.run(project.table("runs", "a").run_id[2]).path
    size = sum(file.stat().st_size for file in unshared.rglob("*") if file.is_file())
    listed = project.json("sweeps")["sweeps"]
    assert [(sweep["name"], sweep["state"]) for sweep in listed] == [
        (name, "finished") for name in ("a", "b", "child")
    ]
    assert listed[0]["own_bytes"] == size < listed[0]["bytes"] / 2
    with try_lock(project.store.sweep_folder("a") / "lock"):
        assert "running" in project.cli("sweeps").out
        assert project.cli("remove", "a").status == 2
    for wrong in ("..", "../runs", "", "aa"):
        assert project.cli("remove", wrong, "--delete").status == 2
    assert "Deleted 1 run" in project.cli("remove", "a", "--delete").out
    assert (unshared.exists(), len(project.store.runs())) == (False, 4)
    (project.store.sweep_folder("b") / "sweep.json").write_text("{")
    assert "damaged" in project.cli("sweeps").out
    assert project.cli("remove", "b").status == 0


def test_a_packed_sweep_opens_where_there_is_nothing_else(project):
    write_net(project)
    project.run(project.tiny(MINE, "parent"))
    project.run(project.tiny("seeds: [5]", "other"))
    project.run(project.tiny(SEARCH.replace("samples: 8", "samples: 2"), "search"))
    project.run(
        project.tiny("base: {model: 'mine:Mine', init_from: {sweep: parent}}\nkeep_epochs: 1")
    )
    tables = project.table("curves"), project.table("samples", "search")
    assert "Packed 2 runs" in project.cli("pack", "spec", "spec.zip").out
    project.cli("pack", "search", "search.zip")
    for path in [*project.root.iterdir()]:
        shutil.rmtree(path) if path.is_dir() else path.suffix == ".zip" or path.unlink()
    assert project.cli("merge", "spec.zip", "search.zip").status == 0
    assert project.store.sweep_names() == ["search", "spec"]
    assert project.table("curves").equals(tables[0])
    assert project.table("samples", "search").equals(tables[1])
    assert project.cli("report", "spec").status == 0
    assert trace(tables[0].run_id[0], weights=1, iterations=2).states.shape == (2, 8, 4, 4)
    assert not [*project.store.root.glob(".unpacked*")]


def test_a_file_that_an_earlier_release_packed_opens(project):
    assert project.cli("merge", str(PACKED)).status == 0
    curves = project.table("curves", "packed")
    assert curves.groupby("epoch").flops.max().to_dict().keys() >= {1, 2}
    load_network(curves.run_id[0], weights=1)


@pytest.mark.parametrize("name", ["../out", "runs/../../out", "/out", "..\\out", "link"])
def test_an_archive_that_leads_outside_is_refused(project, name):
    shutil.copy(PACKED, "bad.zip")
    with zipfile.ZipFile("bad.zip", "a") as archive:
        member = zipfile.ZipInfo(name)
        member.external_attr = (stat.S_IFLNK if name == "link" else stat.S_IFREG) << 16
        archive.writestr(member, "..")
    ran = project.cli("merge", "bad.zip")
    assert (ran.status, "leads outside" in ran.err, project.store.exists) == (2, True, False)


def test_a_cut_archive_is_named(project):
    Path("cut.zip").write_bytes(PACKED.read_bytes()[:999])
    assert "not a whole zip file" in project.cli("merge", "cut.zip").err


def test_every_sweeps_rows_are_exported_and_chosen_by_any_setting(project):
    project.run(project.tiny("grid: {width: [4, 6]}\nseeds: 2", "a"))
    project.run(project.tiny("base: {width: 6, lr: 2e-3}", "b"))

    def rows(table, *where):
        ran = project.cli("export", "--all", "--table", table, *(f"--where={w}" for w in where))
        return pd.read_csv(io.StringIO(ran.out))

    assert rows("runs", "width=6").sweep.tolist() == ["a", "a", "b"]
    assert rows("runs", "width=6", "width=4", "seed=1").width.tolist() == [4, 6]
    assert rows("summary", "lr=0.002", "recall=True", "ema=None").sweep.tolist() == ["b"]
    assert len(rows("history", "width=4")) == 6
    assert rows("comparisons", "width=4").empty
    for words in (["--all", "--where=widht=4"], ["--all", "--where=4"], ["--all", "a"], []):
        assert project.cli("export", "--table=runs", *words).status == 2


def test_runs_from_takes_seeds_ids_and_several_sweeps(project):
    project.run(project.tiny("seeds: 3", "a"))
    project.run(project.tiny("base: {width: 6}\nseeds: 2", "b"))
    a, b = (project.table("runs", name).run_id.tolist() for name in "ab")

    def runs(text):
        cells = project.plan(project.write(f"evaluate: 7\n{text}")).sweep.cells
        return {cell.arm: list(cell.runs.values()) for cell in cells}

    assert runs("runs_from: a\nwhere: {seed: [0, 2]}") == {"baseline": a[::2]}
    assert runs(f"runs_from: [a, b]\nwhere: {{run_id: {b[1]}}}") == {"b: baseline": b[1:]}
    assert runs("runs_from: [a, b]") == {"a: baseline": a, "b: baseline": b}
    assert (project.run("spec.yaml").status, project.epochs_trained) == (0, 0)
    for text, message in (
        ("runs_from: a\nseeds: 1", "where: {seed: [0, 1]}"),
        ("runs_from: a\nwhere: {seeds: 1}", 'Did you mean "seed"?'),
        (f"runs_from: {a[0]}", f"where: {{run_id: {a[0]}}}"),
        (f"runs_from: a\nwhere: {{run_id: [{a[0]}, {b[0]}]}}", f"has {b[0]}, which is none"),
    ):
        assert message in project.cli("plan", project.write(text)).err


def test_tiny_runs_give_no_estimate_for_a_large_net(project):
    project.run("tiny.yaml")
    assert project.json("plan", "tiny.yaml", "--set=width=6")["seconds"] > 0
    assert "Add --measure" in project.cli("plan", "tiny.yaml", "--set=width=400").out


@pytest.mark.parametrize(
    "base", ["{}", "{halting: act, max_iters: 4}", "{method: unrolled, state_noise: 1}"]
)
def test_a_trace_has_the_answers_that_the_test_scored(project, base):
    test = "evaluate: {data: 9, iterations: 5, examples: 30, allow_overlap: true}"
    project.run(project.tiny(f"base: {base}\n{test}"))
    curves = project.table("curves")
    traced = trace(run_id := curves.run_id[0], data=9, iterations=5, examples=30)
    right = (traced.logits.argmax(dim=2) == traced.targets).flatten(1).float().mean(dim=1)
    assert right.tolist() == pytest.approx(curves.position_accuracy.tolist())
    assert (len(traced.inputs), traced.states.shape[:3]) == (30, (5, 30, 4))
    if "act" not in base:
        with torch.no_grad():
            torch.testing.assert_close(
                load_network(run_id).read(traced.states[2]), traced.logits[2]
            )
    with pytest.raises(UserError, match='iterations is "0"'):
        trace(run_id, iterations=0)
