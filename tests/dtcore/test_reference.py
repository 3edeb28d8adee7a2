"""Our nets, losses and learning rates against the outputs of the authors' code."""

import json
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from dtcore.build import build_network
from dtcore.kernels import winograd
from dtcore.methods.progressive import Progressive, Unroll
from dtcore.optim.build import build_optimizer
from dtcore.optim.group_rates import GroupRates
from dtcore.optim.learning_rate import learning_rate
from dtcore.problems import PROBLEMS, settings_for
from dtcore.problems.chess import puzzle_row
from dtsweep.datasets.upstream.weights import from_upstream
from tests.dtcore.batches import seeded_batch

VECTORS = Path(__file__).parent / "vectors"
FILES = sorted(VECTORS.glob("*.npz"))


def group(vectors, prefix):
    return {
        key.removeprefix(prefix): torch.from_numpy(vectors[key])
        for key in vectors
        if key.startswith(prefix)
    }


@pytest.fixture(params=FILES, ids=lambda path: path.stem)
def reference(request):
    problem, model = request.param.stem.split("-")
    settings = settings_for(
        problem,
        width=8,
        max_iters=5,
        model="feedforward" if "feedforward" in model else "dt",
        recall="recall" in model,
        group_norm="_gn_" in model,
    )
    vectors = dict(np.load(request.param))
    network = build_network(settings)
    network.load_state_dict(from_upstream(group(vectors, "weight/")))
    return settings, network, vectors


def assert_matches(ours, theirs, name=""):
    theirs = torch.as_tensor(theirs)
    assert ours.shape == theirs.shape
    assert (ours - theirs).abs().max() <= 1e-4 * theirs.abs().max(), name


def test_all_nine_reference_networks_are_present():
    assert len(FILES) == 9


def test_logits_and_predictions_match_at_every_iteration(reference):
    settings, network, vectors = reference
    inputs = torch.from_numpy(vectors["inputs"])
    state, context = network.start(inputs)
    for done in range(5):
        state = network.step(state, context, done)
        logits = network.read(state)
        assert_matches(logits, vectors["logits"][:, done])
        predictions = PROBLEMS[settings.problem].predict(logits, inputs)
        np.testing.assert_array_equal(predictions, vectors["predictions"][:, done])


def with_ties_broken_alike(network, compute):
    """A maze's vector has a ReLU whose input is 6e-8, so rounding decides if it passes a gradient.

    Such ties go the way of torch's convolution, with which the vectors were made.
    """
    direct = []

    def follow(module, inputs, out):
        expected = direct.pop(0)
        ties = ((out > 0) != (expected > 0)) & (out + expected < 1e-6)
        out.data[ties] = expected[ties]

    rectified = [module for module in network.modules() if getattr(module, "relu", False)]
    hooks = [m.register_forward_hook(lambda *call: direct.append(call[2].data)) for m in rectified]
    with mock.patch.object(winograd, "prepared", return_value=None):
        compute()
    for hook in hooks:
        hook.remove()
    hooks = [module.register_forward_hook(follow) for module in rectified]
    result = compute()
    for hook in hooks:
        hook.remove()
    return result


@pytest.mark.parametrize("convolution", ["direct", "winograd"])
def test_losses_and_gradients_match_in_every_case(reference, convolution, monkeypatch):
    if convolution == "direct":
        monkeypatch.setattr(winograd, "prepared", lambda weight: None)
    settings, network, vectors = reference
    inputs = torch.from_numpy(vectors["inputs"])
    targets = torch.from_numpy(vectors["targets"]).long()
    for case, (alpha, n, k) in enumerate(vectors["cases"].tolist()):
        network.zero_grad()
        unroll = Unroll(int(n), int(k))
        method = Progressive(settings.changed(alpha=alpha))
        method.fixed_unroll = unroll
        compute = partial(method.loss, network, seeded_batch(inputs, targets))
        loss = with_ties_broken_alike(network, compute).total
        loss.backward()
        assert loss.item() == pytest.approx(vectors["loss"][case], rel=1e-5)
        theirs = from_upstream({k: v[case] for k, v in group(vectors, "grad/").items()})
        for name, weight in network.named_parameters():
            ours = torch.zeros_like(weight) if weight.grad is None else weight.grad
            assert_matches(ours, theirs[name], name)


@pytest.mark.parametrize("problem", ["prefix_sums", "mazes", "chess"])
def test_default_learning_rates_match_in_every_epoch(problem):
    theirs = json.loads((VECTORS / "learning_rates.json").read_text())[problem]
    settings = settings_for(problem, width=4)
    optimizer = build_optimizer(network := build_network(settings), settings)
    group_rates = GroupRates(optimizer, network, settings)
    rates = []
    for epoch in range(settings.epochs):
        group_rates.set(learning_rate(settings, epoch))
        rates.append([group["lr"] for group in optimizer.param_groups])
    expected = np.transpose([theirs["lr"], theirs["recurrent_lr"]])
    np.testing.assert_allclose(rates, expected, rtol=1e-8)


def test_chess_positions_are_encoded_as_upstream_encodes_them():
    vectors = np.load(VECTORS / "chess-dt_net_recall_2d.npz")
    rows = [list(puzzle_row(*pair)) for pair in zip(vectors["fen"], vectors["move"], strict=True)]
    inputs, targets = PROBLEMS["chess"].encode(np.array(rows, dtype=np.uint8))
    np.testing.assert_array_equal(inputs, vectors["inputs"])
    np.testing.assert_array_equal(targets, vectors["targets"])
