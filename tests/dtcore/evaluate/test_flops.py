"""Torch's counts against counts by hand. A product of matrices is two FLOPs a term."""

import pytest
import torch

from dtcore.data import generate
from dtcore.evaluate import flops
from dtcore.methods import Progressive
from dtcore.problems import settings_for

SMALL = {"train_data": 6, "train_examples": 50, "width": 8, "batch_size": 20, "epochs": 3}
UPDATES = 3 * 2


def convolution(inputs, outputs, positions):
    return 2 * 3 * inputs * outputs * positions


def by_hand(bits):
    """The projection and the input's share of recall; recall and two blocks; the head."""
    start, step = 2 * convolution(1, 8, bits), 5 * convolution(8, 8, bits)
    return start, step, sum(convolution(*pair, bits) for pair in ((8, 8), (8, 4), (4, 2)))


def test_an_example_of_the_papers_net():
    examples = generate("prefix_sums", 10, 3)
    assert flops.of_an_example(settings_for("prefix_sums", **SMALL), examples) == by_hand(10)


@pytest.mark.parametrize(
    ("changes", "silent", "learning", "reads"),
    [
        ({"alpha": 0}, 0, 12, 1),
        ({"alpha": 1}, 5.5, 3.75, 1),  # n is even over 0 to 11, and k over 1 to 12 - n.
        ({"alpha": 0.5}, 0, 12 + 3.75, 2),
        ({"method": "unrolled", "gradient_steps": 2, "supervise": "all"}, 10, 2, 2),
        ({"method": "unrolled", "depth": "uniform"}, 0, 6.5, 1),
    ],
)
def test_training_is_three_times_what_has_a_gradient(changes, silent, learning, reads):
    start, step, read = by_hand(6)
    example = 2 * start + silent * step + 3 * (learning * step + reads * read)
    settings = settings_for("prefix_sums", **SMALL, max_iters=12, **changes)
    assert flops.of_training(settings) == pytest.approx(UPDATES * 20 * example, rel=0.025)


def test_training_follows_the_sizes_and_the_steps_that_a_net_took():
    fixed = settings_for("prefix_sums", **SMALL, max_iters=4, alpha=0)
    mixed = flops.of_training(fixed.changed(train_mix=(2,)))
    assert mixed == pytest.approx(flops.of_training(fixed) * (1 + 2 / 6) / 2)
    halting, (_, step, read) = fixed.changed(halting="act"), by_hand(6)
    expected = 2 * 20 * (2 + 3 + 4) * 3 * (step + read)
    assert flops.of_training(halting, [2, 3, 4]) == pytest.approx(expected, rel=0.02)


def test_attention_and_recurrent_cells_are_counted():
    net = settings_for("prefix_sums", **SMALL, model="transformer", heads=2)
    short, long = (flops.of_an_example(net, generate("prefix_sums", n, 1)) for n in (5, 10))
    attention = 2 * 2 * 8 * net.layers  # Scores and mixing, for a pair of positions.
    assert long.step - 2 * short.step == attention * (10**2 - 2 * 5**2)
    lstm = settings_for("parity", model="lstm", width=8, train_data=4)
    counts = flops.of_an_example(lstm, generate("parity", 4, 1, train_data=4))
    assert counts.step >= 2 * 8 * 4 * 8


def test_counting_leaves_no_trace():
    before = torch.get_rng_state(), Progressive.unroll, torch.backends.mkldnn.enabled
    flops.of_training(settings_for("prefix_sums", **SMALL, max_iters=3))
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1:] == (Progressive.unroll, torch.backends.mkldnn.enabled)


def test_a_large_input_is_counted_without_running_the_net(monkeypatch):
    devices, convolve = set(), torch.nn.functional.conv2d

    def noted(image, *given, **options):
        devices.add(image.device.type)
        return convolve(image, *given, **options)

    settings = settings_for("mazes", width=128)
    small = flops.of_an_example(settings, generate("mazes", 3, 1))
    monkeypatch.setattr(torch.nn.functional, "conv2d", noted)
    large = flops.of_an_example(settings, generate("mazes", 201, 1), may_run=False)
    assert devices == {"meta"}
    assert large.step / small.step == pytest.approx((408 / 12) ** 2)
