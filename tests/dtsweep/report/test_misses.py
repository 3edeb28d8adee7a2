"""The examples that a net gets wrong."""

import pytest
import torch

from dtcore.data import generate
from dtcore.evaluate import evaluate, tester
from dtcore.problems import settings_for
from dtcore.train import train
from dtsweep.analysis.results import Results
from dtsweep.api import load_network
from dtsweep.report.viewer import viewer_runs

HALF_TRAINED = {"train_data": 4, "train_examples": 200, "width": 8, "max_iters": 3, "epochs": 4}


def wrong_positions(network, examples, iterations):
    inputs, targets = map(torch.from_numpy, examples.encode())
    logits = network.read(network.advance(*network.start(inputs), 0, iterations))
    return (logits.argmax(dim=1) != targets).flatten(1).sum(dim=1).tolist()


@pytest.mark.parametrize("batch", [1, 7, 1000])
def test_the_first_hundred_are_kept_and_one_is_filmed(monkeypatch, batch):
    settings = settings_for("prefix_sums", batch_size=20, warmup_epochs=0, lr=0.02, **HALF_TRAINED)
    network, examples = train(settings).network().eval(), generate("prefix_sums", 5, 300)
    monkeypatch.setattr(tester, "batch_size_for", lambda *_: batch)
    curve = evaluate(network, settings, examples, 3)
    expected = [miss for miss in enumerate(wrong_positions(network, examples, 3)) if miss[1]]
    assert 100 < len(expected) < 300
    assert list(curve.misses) == expected[:100]

    number, count = next(miss for miss in expected if miss[0])
    assert (curve.miss_snapshots.row() == examples.rows[number]).all()
    target = examples[number : number + 1].encode()[1]
    assert (curve.miss_snapshots.answers(target.shape)[-1] != target).sum() == count


def test_the_table_lists_them_and_the_viewer_offers_every_cell(project):
    project.run(project.tiny("base: {epochs: 1}\ngrid: {width: [2, 3, 4, 5, 6], alpha: [0, 1]}"))
    run_id, misses = next(iter(project.table("misses").groupby("run_id")))
    counts = wrong_positions(load_network(run_id), generate("prefix_sums", 4, 40), 5)
    assert dict(misses[["example", "wrong_positions"]].values) == {
        number: count for number, count in enumerate(counts) if count
    }
    runs, left_out = viewer_runs(Results(project.store.sweep("spec"), project.store).panels)
    assert (len(runs), left_out) == (10, [])
    finals = project.table("summary")["mean"]
    assert sorted(len(run["examples"]) for run in runs) == sorted(1 + (0 < x < 1) for x in finals)
    assert all(run["examples"][0]["bits"] for run in runs)
