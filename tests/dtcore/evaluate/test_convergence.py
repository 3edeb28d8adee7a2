"""How long a test goes on, with nets whose answers at every iteration are known."""

from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices import batch_size
from dtcore.evaluate import evaluate, loop, tester
from dtcore.networks import Network
from dtcore.problems import settings_for
from dtcore.results.convergence import has_changed, may_still_change

SUMS = settings_for("prefix_sums", width=4, max_iters=4)
STRINGS = generate("prefix_sums", 40, 60)


class Scripted(Network):
    """A net that is right wherever `margin(iteration, positions)` is positive."""

    def __init__(self, margin):
        super().__init__()
        self.unused, self.margin = nn.Linear(1, 1), margin

    def start(self, inputs):
        answer = 2 * ((inputs[:, 0] > 0).cumsum(dim=1) % 2) - 1.0
        return answer * 0, answer

    def step(self, state, context, done):
        return context * self.margin(done + 1, torch.arange(context.shape[1]))

    def read(self, state):
        return torch.stack([-state, state], dim=1)


def one_bit_at_a_time(iteration, positions):
    return torch.where(positions < iteration, 1.0, -1.0)


def test_a_slow_net_is_tested_until_it_is_unchanged_for_a_quarter(monkeypatch):
    monkeypatch.setitem(batch_size.STATE_SIZE, "cpu", 40 * 4 * 7)  # Several batches.
    curve = evaluate(Scripted(one_bit_at_a_time), SUMS, STRINGS, 8, most=128)
    assert (curve.accuracy, curve.changing) == ([0] * 39 + [1] * 25, False)


@pytest.mark.parametrize(("most", "length"), [(None, 8), (20, 20)])
def test_a_number_or_the_cap_cuts_it_short(most, length):
    curve = evaluate(Scripted(one_bit_at_a_time), SUMS, STRINGS, 8, most=most)
    assert (len(curve.accuracy), curve.accuracy[-1], curve.changing) == (length, 0, True)


def test_a_net_that_is_right_for_a_long_while_before_it_overthinks_is_followed_to_its_fall():
    fading = Scripted(lambda iteration, _: max(1 - iteration / 50.5, -1))
    curve = evaluate(fading, SUMS, STRINGS, 8, most=1000)
    assert (curve.accuracy, curve.changing) == ([1] * 50 + [0] * 78, False)


@pytest.mark.parametrize("margin", [lambda *_: 1, lambda iteration, _: -iteration])
def test_a_net_that_has_converged_or_only_grows_confident_of_wrong_answers_stops_at_once(margin):
    curve = evaluate(Scripted(margin), SUMS, STRINGS, 8, most=128)
    assert (len(curve.accuracy), curve.changing) == (8, False)


class Counting(Scripted):
    """A net with constant logits, a channel that counts, and another channel that is far larger."""

    def step(self, state, context, done):
        answer = super().step(state, context, done)
        return torch.stack([answer, answer * 0 + done, answer * 0 + 1e9], dim=1)

    def read(self, state):
        return super().read(state[:, 0])


@pytest.mark.parametrize(
    "network",
    [
        Scripted(lambda iteration, _: min(iteration - 50.5, 1)),
        Counting(lambda i, _: 2 * (i > 50) - 1),
    ],
    ids=["its logits close in", "only its state moves"],
)
def test_a_net_that_is_wrong_for_a_long_while_is_followed_while_it_works(network):
    assert evaluate(network, SUMS, STRINGS, 8, most=1000).accuracy == [0] * 50 + [1] * 78


@pytest.mark.parametrize(
    ("moves", "moved"),
    [
        ([0] * 50, False),
        ([0] * 49 + [-3], True),
        ([0] * 48 + [2, 1], True),
        ([3, -3, 1, -2, 2] * 10, False),
        ([-3, -4, 1, -2, -5] * 10, True),
    ],
)
def test_a_trend_and_a_last_few_examples_count_and_noise_does_not(moves, moved):
    assert has_changed(np.array(moves)) == moved


@pytest.mark.parametrize(("working", "goes_on"), [(4, False), (6, True)])
def test_only_work_on_most_of_the_wrong_examples_counts(working, goes_on):
    assert may_still_change(np.arange(100) < working, np.arange(100) < 10) == goes_on


@pytest.mark.parametrize(("bias", "length", "changing"), [(9, 4, False), (-9, 16, True)])
def test_under_halting_it_goes_on_while_examples_reach_the_cap(bias, length, changing):
    settings = settings_for("prefix_sums", width=4, halting="act", halting_bias=bias)
    curve = evaluate(build_network(settings), settings, STRINGS, 4, most=16)
    assert (len(curve.accuracy), curve.changing) == (length, changing)


def test_a_net_of_fixed_depth_is_never_cut_short():
    settings = settings_for("prefix_sums", model="feedforward", width=4, max_iters=3)
    curve = evaluate(build_network(settings), settings, STRINGS, 6, most=96)
    assert (len(curve.accuracy), curve.changing) == (3, False)


@pytest.mark.parametrize(("precision", "kind"), [({}, "full"), ({"precision": "trained"}, "half")])
def test_a_net_trained_in_bfloat16_is_tested_in_full_float32(precision, kind):
    precisions = set()

    def note(*_):
        precisions.add("half" if torch.is_autocast_enabled("cpu") else "full")
        return 1

    settings = settings_for("prefix_sums", width=4, precision="bfloat16")
    evaluate(Scripted(note), settings, STRINGS, 2, **precision)
    assert precisions == {kind}


GOING_ON = {
    "skipping": ({}, {}),
    "the most confident": ({}, {"rule": "max_confidence"}),
    "settled": ({}, {"rule": "settled", "patience": 9, "confidence": 0.0}),
    "noise in the state": ({"method": "unrolled", "state_noise": 0.5}, {}),
    "drawn halting": ({"halting": "ponder", "halting_bias": -5.0, "init_gain": 1.0}, {}),
    "sequences": ({"problem": "logic", "halting": "act", "halting_bias": -4.0}, {}),
}


def always_changing(monkeypatch):
    monkeypatch.setattr(loop, "has_changed", lambda moves: True)


@pytest.mark.parametrize("held_bytes", [0, 60_000, tester.MOST_HELD_BYTES])
@pytest.mark.parametrize("case", GOING_ON)
def test_a_doubled_test_equals_one_of_its_last_length(case, held_bytes, monkeypatch):
    always_changing(monkeypatch)
    monkeypatch.setitem(batch_size.STATE_SIZE, "cpu", 20 * 8 * 3)  # Several batches.
    monkeypatch.setattr(tester, "MOST_HELD_BYTES", held_bytes)
    monkeypatch.setattr(tester, "MOST_SNAPSHOTS", 6)
    changes, options = GOING_ON[case]
    settings = settings_for(**{"problem": "prefix_sums", "width": 8, "init_gain": 2.0} | changes)
    network, examples = build_network(settings), generate(settings.problem, 10, 40)
    doubled = evaluate(network, settings, examples, 5, most=22, **options)
    assert len(doubled.accuracy) == 22
    assert doubled == evaluate(network, settings, examples, 22, **options)


def test_a_doubled_test_takes_no_iteration_twice(monkeypatch):
    always_changing(monkeypatch)
    network = build_network(SUMS)
    with mock.patch.object(network, "step", wraps=network.step) as step:
        evaluate(network, SUMS, STRINGS, 4, most=32)
    assert [call.args[2] for call in step.call_args_list] == list(range(32))
