"""Each probe on a net whose behaviour is known by construction."""

import math
from collections import defaultdict
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn

from dtcore.config.evaluation import ProbeOptions
from dtcore.data import Examples, generate
from dtcore.devices.transfer import tensors
from dtcore.evaluate.probes import probe
from dtcore.networks import Network
from dtcore.problems import PROBLEMS, settings_for

SETTINGS = settings_for("prefix_sums", width=4, init_gain=2)
STRINGS = generate("prefix_sums", 6, 40)


class Constructed(Network):
    """A net whose state is one number at each position, whose sign is the answer."""

    def __init__(self, start, step):
        super().__init__()
        self.first, self.following = start, step
        self.unused = nn.Parameter(torch.zeros(()))

    def start(self, inputs):
        return self.first(inputs), inputs

    def step(self, state, context, done):
        return self.following(state, context)

    def read(self, state):
        return torch.cat([-state, state], dim=1)


def carry(state, inputs):
    """Position i becomes position i - 1 XOR bit i, so the right answer spreads one place a step."""
    before = torch.cat([torch.zeros_like(state[..., :1]), state[..., :-1]], dim=2) > 0
    return 2.0 * (before ^ (inputs > 0)) - 1


def solved(inputs):
    return 2.0 * ((inputs > 0).cumsum(dim=2) % 2) - 1


CARRIES = Constructed(torch.zeros_like, carry)
REMEMBERS = Constructed(solved, lambda state, inputs: state)


def run(network, kind, iterations, examples=STRINGS, **options):
    return probe(
        network, SETTINGS, examples, ProbeOptions(kind=kind, iterations=iterations, **options)
    )


def test_a_net_that_forgets_its_start_is_aligned():
    assert run(CARRIES, "alignment", 6).metrics == {"score": [pytest.approx(1)]}


def test_a_net_that_keeps_its_state_is_as_aligned_as_neighbouring_answers_are():
    answers = 2.0 * STRINGS.encode()[1] - 1
    expected = (answers * np.roll(answers, 1, axis=0)).mean()
    assert abs(expected) < 0.2
    assert run(REMEMBERS, "alignment", 3).metrics["score"] == [pytest.approx(expected)]


def test_alignment_can_start_from_zeros():
    adds = Constructed(lambda inputs: torch.full_like(inputs, 100), torch.add)
    pair = Examples.whole(PROBLEMS["prefix_sums"], np.array([[1, 1], [1, 0]], dtype=np.uint8))
    # From zeros the states are the inputs, at right angles, and then both are their sum.
    from_zeros = run(adds, "alignment", 1, pair, start="zeros").metrics["score"]
    assert from_zeros == [pytest.approx(math.sqrt(0.5))]
    assert run(adds, "alignment", 1, pair).metrics["score"][0] > 0.999


def test_a_flip_takes_one_iteration_and_one_change_for_each_bit_from_it_on():
    readings = run(CARRIES, "bit_flip", 20, after=6)
    assert readings.x == [0, 1, 2, 3, 4, 5]
    assert readings.metrics == {
        "recovery_iterations": [6, 5, 4, 3, 2, 1],
        "recovered": [1] * 6,
        "bit_changes": [6, 5, 4, 3, 2, 1],
        "bit_changes_per_iteration": [1] * 6,
        "solved": [1] * 6,
    }


def test_an_example_that_never_recovers_is_counted_and_not_averaged():
    metrics = run(CARRIES, "bit_flip", 10, after=6).metrics
    assert metrics["recovered"] == [0, 0, 1, 1, 1, 1]
    assert metrics["recovery_iterations"] == [None, None, 4, 3, 2, 1]


def ratio(total, count):
    return total / count if count else None


@torch.no_grad()
def flip_one_by_one(network, examples, after, last):
    def answer(state):
        return network.read(state).argmax(dim=1)

    metrics = defaultdict(list)
    for bit in range(examples.rows.shape[1]):
        solved = recovered = iterations = changes = 0
        for example in examples.batches(1):
            inputs, target = tensors(example, torch.device("cpu"))
            state = network.advance(*network.start(inputs), 0, after)
            if not torch.equal(answer(state), target):
                continue
            solved += 1
            row = example.rows[example.indices]
            row[0, bit] ^= 1
            inputs, target = tensors(Examples.whole(example.problem, row), torch.device("cpu"))
            context, latest, changed = network.start(inputs)[1], answer(state), 0
            for done in range(after, last):
                state = network.step(state, context, done)
                before, latest = latest, answer(state)
                changed += int((latest != before).sum())
                if torch.equal(latest, target):
                    recovered, iterations = recovered + 1, iterations + done + 1 - after
                    changes += changed
                    break
        metrics["solved"].append(ratio(solved, len(examples)))
        metrics["recovered"].append(ratio(recovered, solved))
        metrics["recovery_iterations"].append(ratio(iterations, recovered))
        metrics["bit_changes"].append(ratio(changes, recovered))
        metrics["bit_changes_per_iteration"].append(ratio(changes, iterations))
    return dict(metrics)


def test_batched_flips_equal_a_loop_over_single_examples_and_bits():
    expected = flip_one_by_one(CARRIES, STRINGS, 4, 7)
    assert 0 < expected["solved"][0] < 1
    assert 0 < sum(expected["recovered"]) < 6
    assert run(CARRIES, "bit_flip", 7, after=4).metrics == expected


def test_a_zeroed_state_is_solved_again_as_it_was_at_first():
    accuracy = run(CARRIES, "perturb", 14, after=8, mode="zeros").metrics["accuracy"]
    assert accuracy[0] < 0.2
    assert accuracy[5:8] == [1, 1, 1]
    assert accuracy[8:] == accuracy[:6]


def test_a_net_without_recall_answers_for_the_example_whose_state_it_got():
    rows = np.array([[0, 1], [0, 1], [1, 1], [1, 0]], dtype=np.uint8)
    examples = Examples.whole(PROBLEMS["prefix_sums"], rows)
    readings = run(REMEMBERS, "perturb", 4, examples, after=2, mode="swap")
    assert (readings.x, readings.metrics) == ([1, 2, 3, 4], {"accuracy": [1, 1, 0.25, 0.25]})


def test_noise_has_the_states_own_deviation_times_the_scale():
    loud = Constructed(lambda inputs: 50 * solved(inputs), lambda state, inputs: state)
    readings = run(
        loud, "perturb", 2, generate("prefix_sums", 100, 1000), after=1, mode="noise", scale=0.4
    )
    one_stays = (1 + math.erf(2.5 / math.sqrt(2))) / 2
    assert readings.metrics["accuracy"] == [1, pytest.approx(one_stays**100, abs=0.05)]


def test_a_state_that_halves_changes_by_half_as_much_each_time():
    halves = Constructed(lambda inputs: 2 * inputs, lambda state, inputs: state / 2)
    changes = run(halves, "convergence", 3).metrics["state_change"]
    assert changes == pytest.approx([math.sqrt(6) / 2**n for n in (1, 2, 3)])


def test_a_state_that_overflows_has_no_change_and_no_alignment():
    explodes = Constructed(solved, lambda state, inputs: state * 1e30)
    assert run(explodes, "convergence", 3).metrics["state_change"][1:] == [None, None]
    assert run(explodes, "alignment", 3).metrics["score"] == [None]
    vanishes = Constructed(solved, lambda state, inputs: state * 0)
    assert run(vanishes, "alignment", 3).metrics["score"] == [None]


def test_an_example_that_was_not_solved_does_not_recover():
    """The net always answers 0, which a flip of the string 10 makes right at once."""
    zeros = Constructed(lambda inputs: -torch.ones_like(inputs), lambda state, inputs: state)
    rows = np.array([[1, 0], [1, 0], [1, 0], [0, 0]], dtype=np.uint8)
    examples = Examples.whole(PROBLEMS["prefix_sums"], rows)
    metrics = run(zeros, "bit_flip", 4, examples, after=2).metrics
    assert (metrics["solved"], metrics["recovered"]) == ([0.25] * 2, [0, 0])
    assert metrics["recovery_iterations"] == [None, None]
    assert run(zeros, "bit_flip", 4, examples[:3], after=2).metrics["recovered"] == [None, None]


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "alignment"},
        {"kind": "convergence"},
        {"kind": "bit_flip", "after": 6},
        {"kind": "perturb", "after": 6, "mode": "swap"},
        {"kind": "perturb", "after": 6, "mode": "noise", "scale": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("network", [CARRIES, REMEMBERS], ids=["carries", "remembers"])
def test_the_batching_changes_nothing(network, options):
    whole = run(network, iterations=10, **options).metrics
    for examples in (1, 7):
        with mock.patch.dict("dtcore.devices.batch_size.STATE_SIZE", cpu=examples * 6 * 4):
            batched = run(network, iterations=10, **options).metrics
        assert batched == {name: pytest.approx(values) for name, values in whole.items()}
