import numpy as np
import pytest
import torch
from torch.nn import functional

from dtcore.build import build_network
from dtcore.data import generate, splits_for
from dtcore.devices.transfer import tensors
from dtcore.problems import settings_for
from dtcore.train import train
from dtcore.train.loop import train_epochs

SUMS = settings_for(
    "prefix_sums",
    model="dt_l",
    train_data=6,
    train_examples=1000,
    width=16,
    max_iters=4,
    lr=1e-2,
    batch_size=20,
    epochs=6,
    warmup_epochs=0,
    lr_milestones=(5,),
)


def test_an_iteration_is_a_recall_and_two_blends_with_kernels_of_norm_1():
    network = build_network(settings_for("mazes", model="dt_l", width=4, init_gain=3))
    inputs, _ = tensors(generate("mazes", 3, 2), torch.device("cpu"))
    weights = network.state_dict()

    def conv(name, image):
        kernel = weights[f"{name}.weight"]
        norm = np.linalg.svd(kernel.reshape(4, -1), compute_uv=False)[0]
        return functional.conv2d(image, kernel / norm, padding=1)

    state, context = network.start(inputs)
    recalled = functional.conv2d(inputs, weights["input.weight"], weights["input.bias"], padding=1)
    expected = functional.elu(conv("state", state) + recalled)
    for block in ("pairs.0.0", "pairs.0.1"):
        hidden = functional.elu(conv(f"{block}.conv1", expected))
        expected = (expected + functional.elu(conv(f"{block}.conv2", hidden))) / 2
    torch.testing.assert_close(network.step(state, context, 0), expected)


def test_it_learns_short_sums():
    assert train(SUMS).train_accuracy > 0.95


@pytest.mark.parametrize(
    "changes",
    [{}, {"recall": False}, {"precision": "bfloat16"}, {"halting": "act", "alpha": 0.5}],
    ids=str,
)
def test_a_resumed_run_equals_an_uninterrupted_one_batch_statistics_and_all(changes):
    settings = SUMS.changed(train_examples=50, width=4, epochs=2, **changes)
    first, whole = train_epochs(settings, splits_for(settings), "cpu")
    (resumed,) = train_epochs(settings, splits_for(settings), "cpu", first)
    assert all(torch.equal(whole.last[name], resumed.last[name]) for name in whole.last)
    assert not torch.equal(whole.last["state.weight"], first.last["state.weight"])


def test_a_run_that_blows_up_ends_as_diverged():
    assert train(SUMS.changed(train_examples=200, optimizer="sgd", lr=1e38, clip=None)).diverged
