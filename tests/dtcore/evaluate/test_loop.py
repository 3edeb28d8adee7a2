import json

import numpy as np
import pytest
import torch

from benchmarks.plain.authors import unrolled
from benchmarks.plain.nets import plain_net
from dtcore.build import build_network
from dtcore.data import Examples, generate
from dtcore.devices import batch_size
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.problems import PROBLEMS, settings_for
from dtsweep.datasets.upstream.weights import from_upstream


@pytest.mark.parametrize("rule", ["latest", "max_confidence"])
@pytest.mark.parametrize("problem", ["prefix_sums", "mazes"])
def test_counts_equal_those_from_keeping_every_output(problem, rule, monkeypatch):
    monkeypatch.setitem(batch_size.STATE_SIZE, "cpu", 7 * 8 * 3)  # Several batches.
    settings = settings_for(problem, width=8, init_gain=1.6, seed=2)
    network, examples = build_network(settings), generate(problem, 3, 30)
    inputs, targets = tensors(examples, torch.device("cpu"))
    logits = torch.stack(unrolled(plain_net(network, settings), inputs, 6)[0], dim=1).detach()
    scored = inputs.amax(1) != 0

    wrong, looked_back = np.zeros((30, 6)), False
    for i, t in np.ndindex(30, 6):
        confidence = [logits[i, s].softmax(0).amax(0)[scored[i]].sum() for s in range(t + 1)]
        surest = max(range(t + 1), key=lambda s: (confidence[s], s))
        looked_back |= surest != t
        answer = logits[i, surest if rule == "max_confidence" else t].argmax(0)
        wrong[i, t] = (answer != targets[i])[scored[i]].sum()
    assert looked_back

    curve = evaluate(network, settings, examples, 6, rule=rule)
    assert curve.accuracy == pytest.approx((wrong == 0).mean(axis=0))
    assert curve.position_accuracy == pytest.approx(1 - wrong.sum(axis=0) / scored.sum().item())


def test_a_feed_forward_net_stops_at_its_depth():
    settings = settings_for("prefix_sums", model="feedforward", width=4, max_iters=3)
    examples = generate("prefix_sums", 4, 5)
    assert len(evaluate(build_network(settings), settings, examples, 10).accuracy) == 3
    tied = settings.changed(model="dt")
    assert len(evaluate(build_network(tied), tied, examples, 10).accuracy) == 10


def test_upstreams_trained_net_gets_upstreams_accuracy_at_every_iteration(shared):
    folder = shared / "reference/upstream"
    settings = settings_for("prefix_sums", width=32)
    network = build_network(settings)
    saved = torch.load(folder / "training-sums/model_best.pth", weights_only=True)
    network.load_state_dict(from_upstream(saved["net"]))
    bits = torch.load(folder / "data/prefix_sums_data/48_data.pth", weights_only=True)
    examples = Examples.whole(PROBLEMS["prefix_sums"], bits.numpy().astype(np.uint8))
    theirs = json.loads((folder / "training-sums/stats.json").read_text())["test_acc"]
    expected = [theirs[str(iteration)] / 100 for iteration in range(1, 41)]
    assert evaluate(network, settings, examples, 40).accuracy == pytest.approx(expected)
