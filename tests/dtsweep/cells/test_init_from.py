import shutil

import pytest
import torch

from dtcore.train import train
from tests.project import SEARCH
from tests.weights import assert_same_bits, checkpoint_of

FROM_WIDE = "{sweep: pre, where: {width: 8}}"


@pytest.fixture
def parents(project):
    """The ids of the wide nets, by seed."""
    project.run(project.tiny("grid: {width: [4, 8]}\nseeds: 2", "pre"))
    return project.table("runs", "pre").query("width == 8").run_id.tolist()


def test_each_seed_starts_from_its_own_parents_best_weights(project, parents):
    spec = project.tiny(
        f"base: {{width: 8, lr: 1e-12}}\nseeds: 2\ngrid: {{init_from: [null, {FROM_WIDE}]}}"
    )
    assert f"Fine-tunes: {FROM_WIDE}" in project.cli("plan", spec).out
    assert f"2 trials started from the weights of {FROM_WIDE}" in project.run(spec).out
    runs = project.table("runs")
    assert runs.init_from.fillna("").tolist() == ["", "", *parents]
    assert runs.run_id.nunique() == 4
    for child, parent in zip(runs.run_id[2:], parents, strict=True):
        best = checkpoint_of(project, parent).best
        torch.testing.assert_close(checkpoint_of(project, child).last, best, atol=1e-9, rtol=0)
    assert f"from run {parents[1]}" in project.report()
    by_id = project.json("plan", spec, f"--set=init_from={parents[0]}")["trials"]
    assert by_id[0]["run_id"] == runs.run_id[2] != by_id[1]["run_id"] != runs.run_id[3]


def test_a_fine_tuned_run_resumes_and_may_gain_a_halting_unit(project, parents):
    spec = project.tiny(f"base: {{width: 8, halting: act, init_from: {FROM_WIDE}}}")
    project.halt = lambda job, event: event.epochs_done == 1
    project.run(spec)
    project.halt = lambda job, event: False
    project.run(spec)
    assert project.epochs_trained == 2
    run = checkpoint_of(project, project.table("runs").run_id[0])
    assert_same_bits(run, train(run.settings, parent=checkpoint_of(project, parents[0])))


def test_clean_keeps_a_parent_and_its_parent(project, parents):
    project.run(project.tiny(f"base: {{width: 8, init_from: {FROM_WIDE}}}", "child"))
    project.run(project.tiny("base: {width: 8, init_from: {sweep: child}}"))
    for name in ("pre", "child"):
        shutil.rmtree(project.store.sweep_folder(name))
    assert "Deleted 3 runs" in project.cli("clean", "--delete").out
    assert len(left := project.store.runs()) == 3
    assert parents[0] in (run.path.name for run in left)


def test_a_search_fine_tunes_and_its_winner_runs_again(project, parents):
    base = f"base: {{width: 8, init_from: {FROM_WIDE}}}"
    project.run(project.tiny(SEARCH.replace("base: {epochs: 4}", base)), "--set=search.samples=2")
    assert set(project.table("runs").init_from) == set(parents)
    assert project.run("results/sweeps/spec/best.yaml").status == 0
    assert project.events == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{init_from: {sweep: pro}}", 'is missing. There is no sweep "pro"'),
        ("{init_from: {sweep: pre}}", 'is ambiguous: in "pre", it matches width=4 and width=8'),
        ("{init_from: {sweep: pre, where: {width: 6}}}", 'no cell of "pre" matches'),
        ("{init_from: {sweep: pre, where: {widht: 8}}}", 'Did you mean "width"?'),
        (f"{{init_from: {FROM_WIDE}}}", "another shape. It has width=8, and this run width=4."),
        (f"{{init_from: {FROM_WIDE}}}\nseeds: 3", "no parent for seed 2"),
        ("{init_from: aaaaaaaaaaaaaaaa}", "names a run that is missing"),
        ("{init_from: pre}", "Use a run's id, or a cell"),
    ],
)
def test_plan_says_why_a_parent_will_not_do(project, parents, text, message):
    ran = project.cli("plan", project.tiny(f"base: {text}"))
    assert ran.status == 2
    assert "spec.yaml:2: base.init_from " in ran.err
    assert message in ran.err


def test_a_parent_of_another_shape_is_told_by_any_setting_of_its_net(project):
    looped = "problem: token_parity, model: transformer, method: unrolled, width: 8"
    assert project.run(project.tiny(f"base: {{{looped}, layers: 1}}", "pre")).status == 0
    deeper = project.tiny(f"base: {{{looped}, layers: 2, init_from: {{sweep: pre}}}}")
    assert "It has layers=1, and this run layers=2." in project.cli("plan", deeper).err
