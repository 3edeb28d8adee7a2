"""Upstream's run folders, `runs_from`, and probes as trials."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

from dtcore.data import generate
from dtcore.evaluate import evaluate
from dtsweep.api import UserError, load_network, load_table

VECTORS = Path(__file__).parents[3] / "dtcore/vectors"
HYP = {"alpha": 0.5, "clip": None, "epochs": 9, "lr": 0.001, "lr_decay": "step", "lr_factor": 0.1}
HYP |= {"lr_schedule": [7], "lr_throttle": False, "optimizer": "SGD", "warmup_period": 2}
PROBES = """
probes:
  - {kind: alignment, iterations: 4, examples: 6}
  - {kind: bit_flip, data: 5, after: 2, iterations: 6, examples: 6}
  - {kind: perturb, mode: swap, iterations: 6, examples: 6}
  - {kind: convergence, iterations: 3, examples: 6}
"""


def upstream_run(folder, problem="prefix_sums", model="dt_net_recall_1d", prefix="", **hyp):
    """A folder as upstream's trainer writes it, with the reference vectors' weights."""
    config = {"name": problem, "train_data": 9, "hyp": HYP | {"train_batch_size": 5} | hyp}
    config["model"] = {"model": model, "width": 8, "max_iters": 5}
    (folder / ".hydra").mkdir(parents=True)
    (folder / ".hydra/config.yaml").write_text(
        yaml.dump({"problem": config, "run_id": folder.name})
    )
    stats = {"test_data": 700_000 if problem == "chess" else 13, "test_mode": "default"}
    stats |= {
        "test_acc": {"0": 9, "5": 12.5, "10": 50},
        "train_acc": {"5": 99},
        "val_acc": {"5": 75},
    }
    (folder / "stats.json").write_text(json.dumps(stats))
    vectors = np.load(VECTORS / f"{problem}-{model}.npz")
    weights = {
        prefix + n[7:]: torch.from_numpy(v) for n, v in vectors.items() if n[:7] == "weight/"
    }
    torch.save({"net": weights, "epoch": 8}, folder / "model_best.pth")
    return vectors


def test_upstreams_run_evaluated_on_its_data_gives_its_stats_at_every_iteration(project, shared):
    upstream = shared / "reference/upstream"
    assert "2 runs, 1 with weights" in project.cli("import", str(upstream), "--name", "theirs").out
    project.cli("data", "import", str(upstream / "data"), "--name", "ref")
    spec = project.write(
        "runs_from: theirs\nevaluate: {data: 48, iterations: 40, data_source: ref}"
    )
    ran = project.run(spec)
    assert (ran.status, project.epochs_trained) == (0, 0)
    assert "rusty-Tayla is left out: it has no weights" in ran.err
    assert "rusty-Tayla" in project.report()

    stats = json.loads((upstream / "training-sums/stats.json").read_text())["test_acc"]
    expected = [stats[str(iteration)] / 100 for iteration in range(1, 41)]
    assert project.table("curves").accuracy.tolist() == pytest.approx(expected)
    recorded = project.table("curves", "theirs")
    assert recorded.query("data == 48").accuracy.tolist() == pytest.approx(expected)
    assert recorded.query("data == 33").iteration.tolist() == list(range(30, 41))


@pytest.mark.parametrize("prefix", ["", "module."])
@pytest.mark.parametrize("file", sorted(VECTORS.glob("*.npz")), ids=lambda file: file.stem)
def test_an_imported_network_gives_upstreams_logits(project, file, prefix):
    vectors = upstream_run(project.root / "run", *file.stem.split("-"), prefix)
    assert project.cli("import", "run", "--name", "spec").status == 0
    network = load_network(load_table("spec", "runs").run_id[0])
    state = network.advance(*network.start(torch.from_numpy(vectors["inputs"])), 0, 5)
    logits = vectors["logits"][:, 4]
    np.testing.assert_allclose(network.read(state).detach(), logits, atol=1e-4 * abs(logits).max())


def test_imported_runs_are_in_the_tables_without_seeds_and_only_equal_ones_are_averaged(project):
    for name, lr in {"a": 0.1, "b": 0.1, "c": 0.2}.items():
        upstream_run(project.root / "runs" / name, lr=lr)
    upstream_run(project.root / "chess", "chess", "dt_net_recall_2d")
    (project.root / "runs/b/model_best.pth").unlink()
    assert project.cli("import", "runs", "chess", "runs/a", "--name", "spec").status == 0

    runs, summary = project.table("runs"), project.table("summary")
    assert runs.seed.isna().all()
    columns = ["state", "optimizer", "epochs_done", "train_accuracy", "val_accuracy"]
    assert runs[columns].drop_duplicates().values.tolist() == [["complete", "sgd", 9, 0.99, 0.75]]
    assert summary[["cell", "data", "seeds", "mean", "peak_iteration"]].values.tolist() == [
        ["DT-Recall-Prog (problem=prefix_sums, lr=0.1)", "13", 2, 0.5, 10],
        ["DT-Recall-Prog (problem=prefix_sums, lr=0.2)", "13", 1, 0.5, 10],
        ["DT-Recall-Prog (problem=chess)", "[600000, 700000]", 1, 0.5, 10],
    ]
    assert set(project.table("curves").iteration) == {5, 10}
    assert project.table("comparisons").lead.tolist() == [0]
    assert project.cli("report", "spec").status == 0
    assert "upstream&#39;s own curves" in project.report()
    assert project.json("status", "spec")["finished"]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("stats.json", "{", "stats.json is damaged"),
        ("model_best.pth", "x", "model_best.pth is damaged"),
        (".hydra/config.yaml", "lr: 1", "has no problem.name"),
        (".hydra/config.yaml", ("width: 8", "width: 16"), "does not fit the model"),
        (".hydra/config.yaml", ("SGD", "lion"), "problem.hyp.optimizer is"),
    ],
)
def test_a_bad_run_folder_is_explained_and_nothing_is_imported(project, file, content, message):
    for name in ("good", "bad"):
        upstream_run(project.root / name)
    path = project.root / "bad" / file
    path.write_text(content if isinstance(content, str) else path.read_text().replace(*content))
    ran = project.cli("import", "good", "bad", "--name", "spec")
    assert (ran.status, project.store.root.exists()) == (2, False)
    assert message in ran.err


def test_imported_runs_are_probed_without_their_training_data(project):
    upstream_run(project.root / "run")
    project.cli("import", "run", "--name", "theirs")
    spec = project.write(f"runs_from: theirs\n{PROBES}")
    assert "dtsweep data fetch prefix_sums" in project.run(spec).err
    only_probes = "runs_from: theirs\nprobes: {kind: convergence, data_source: generated}"
    assert project.run(project.write(only_probes, "probed")).status == 0
    assert project.run(spec, "--set", "data_source=generated").status == 0
    assert (project.epochs_trained, project.table("probes").kind.nunique()) == (0, 4)
    assert project.table("curves", "theirs").accuracy.tolist() == [0.125, 0.5]
    assert "only its best" in project.run(spec, "--set", "evaluate={checkpoint: last}").err


def test_probes_run_on_stored_runs_once_and_have_a_table_and_plots(project):
    project.run(project.tiny("seeds: 2"))
    spec = project.tiny(f"seeds: 2\n{PROBES}")
    assert "2 still to evaluate" in project.cli("plan", spec).out
    assert (project.run(spec, figures=True).status, project.epochs_trained) == (0, 0)
    probes = project.table("probes")
    assert {"run_id", "arm", "seed", "probe", "kind", "data", "x", "metric", "value"} < {*probes}
    assert probes.query("seed == 1").groupby("probe").size().to_dict() == {
        "Alignment on 4 bits": 1,
        "Bit flip after 2 on 5 bits": 25,
        "Convergence on 4 bits": 3,
        "Swapped state on 4 bits": 6,
    }
    assert "Not every example was solved before its flip" in project.report()
    assert all(f">{name}<" in project.report() for name in probes.probe.unique())
    project.run(spec)
    assert project.events == []


def test_runs_from_narrows_by_where_and_leaves_out_what_has_not_finished(project):
    project.halt = lambda job, event: event.kind == "epoch" and job.label == "alpha=1, seed 1"
    project.run(project.tiny("grid: {alpha: [0, 1]}\nseeds: 2", "first"))
    project.halt = lambda job, event: False
    ran = project.run(project.write(f"runs_from: first\nwhere: {{alpha: 1}}\n{PROBES}"))
    assert (ran.status, project.epochs_trained) == (0, 0)
    assert "alpha=1, seed 1 is left out: it has not finished" in ran.err
    assert project.table("runs").run_id.tolist() == [project.table("runs", "first").run_id[2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("runs_from: tinny", 'Did you mean "tiny"?'),
        ("runs_from: tiny\nwhere: {alpha: 0.3}", "where matches no cell"),
        ("runs_from: tiny\ngrid: {lr: [1]}", "spec.yaml:2: grid is for training"),
        ("extends: tiny.yaml\nwhere: {alpha: 1}", "use `exclude`"),
        ("extends: tiny.yaml\nprobes: [flip]", 'Did you mean "bit_flip"?'),
        ("extends: tiny.yaml\nprobes: {kind: alignment, after: 3}", "is no option of alignment"),
        ("extends: tiny.yaml\nprobes: {kind: perturb, mode: swap, scale: 3}", "no option of swap"),
        ("extends: tiny.yaml\nprobes: {kind: perturb, after: 9, iterations: 9}", "ends before"),
        ("extends: tiny.yaml\nprobes: {kind: alignment, examples: 1}", "another's state"),
        ("base: {problem: mazes}\nprobes: bit_flip", "mazes has no bits"),
    ],
)
def test_a_measurement_that_cannot_be_made_is_refused(project, text, message):
    project.run("tiny.yaml")
    ran = project.run(project.write(text))
    assert ran.status == 2
    assert message in ran.err


def test_a_feed_forward_arm_is_not_probed_and_is_told_so(project):
    ran = project.run(project.tiny(f"arms: {{DT: {{}}, FF: {{model: feedforward}}}}\n{PROBES}"))
    assert "probes skips feedforward nets" in ran.err
    assert set(project.table("probes").arm) == {"DT"}


def test_a_notebook_gets_the_exported_tables_and_the_network_that_was_tested(project):
    project.run(project.tiny("base: {epochs: 6}"))
    shutil.move("results", "moved")
    curves = load_table("spec", "curves", results="moved")
    exported = project.table("curves", "spec", "--results", "moved")
    pd.testing.assert_frame_equal(curves.drop(columns="bits"), exported.drop(columns="bits"))

    network = load_network(curves.run_id[0], results="moved")
    settings = project.plan("spec.yaml").sweep.cells[0].settings
    curve = evaluate(network, settings, generate("prefix_sums", 4, 40), 5)
    assert curve.position_accuracy == curves.position_accuracy.tolist()
    with pytest.raises(UserError, match='Did you mean "curves"'):
        load_table("spec", "curve", results="moved")
    with pytest.raises(UserError, match="no weights"):
        load_network(curves.run_id[0])


def test_every_seed_can_fine_tune_an_imported_run(project):
    upstream_run(project.root / "run")
    project.cli("import", "run", "--name", "theirs")
    spec = project.tiny("base: {width: 8, lr: 1e-12, init_from: {sweep: theirs}}\nseeds: 2")
    assert project.run(spec).status == 0
    runs, (parent,) = project.table("runs"), project.table("runs", "theirs").run_id
    assert runs.init_from.tolist() == [parent] * 2
    weights = (load_network(run_id).state_dict() for run_id in (runs.run_id[1], parent))
    torch.testing.assert_close(*weights, atol=1e-8, rtol=0)
