import pytest
import torch
from torch.nn import functional

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices.transfer import tensors
from dtcore.problems import problem_of, settings_for
from dtcore.train import train

CPU = torch.device("cpu")
MAZES = settings_for("mazes", width=8, patch_size=2)


@pytest.mark.parametrize("model", ["dt", "dt_l"])
def test_patches_are_torchs_pixel_shuffle(model):
    network = build_network(MAZES.changed(model=model)).eval()
    inputs, _ = tensors(generate("mazes", 5, 2), CPU)
    assert torch.equal(network.as_image(inputs), functional.pixel_unshuffle(inputs, 2))
    state = network.step(*network.start(inputs), 0)
    assert state.shape == (2, 8, 8, 8)
    assert torch.equal(network.read(state), functional.pixel_shuffle(network.head(state), 2))


def test_a_strings_patch_is_a_run_of_bits():
    network = build_network(settings_for("prefix_sums", width=4, patch_size=2))
    assert network.as_image(torch.arange(6.0)[None, None]).tolist() == [[[[0, 2, 4]], [[1, 3, 5]]]]
    network.head = torch.nn.Identity()
    state = torch.arange(8.0).view(1, 4, 1, 2)
    assert network.read(state).tolist() == [[[0, 2, 1, 3], [4, 6, 5, 7]]]


def test_the_halting_unit_reads_the_patches_that_hold_a_scored_pixel():
    network, (inputs, _) = build_network(MAZES), tensors(generate("mazes", 5, 1), CPU)
    state, scored = network.start(inputs)[0], problem_of(MAZES).scored(inputs)
    touched = functional.max_pool2d(scored.float(), 2)[0] > 0
    assert torch.allclose(network.features(state, scored)[0], state[0][:, touched].mean(dim=1))


def test_a_net_of_patches_learns_small_mazes_with_muon():
    small = {"train_data": 3, "train_examples": 1000, "batch_size": 8, "epochs": 5, "max_iters": 2}
    fast = {
        "optimizer": "muon",
        "lr": 5e-3,
        "scheduler": "cosine",
        "warmup_epochs": 0,
        "lr_throttle": False,
    }
    assert train(MAZES.changed(width=16, **small, **fast)).train_accuracy > 0.9
