"""Each generator's targets, worked out again from the inputs that the net sees."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest
import torch
from scipy import stats

from dtcore.build import build_network
from dtcore.data import Selection, generate
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.problems import PROBLEMS, settings_for
from dtcore.train import train

GATES = [
    lambda p, q: not (p or q),
    lambda p, q: q and not p,
    lambda p, q: p and not q,
    lambda p, q: p != q,
    lambda p, q: not (p and q),
    lambda p, q: p and q,
    lambda p, q: p == q,
    lambda p, q: q or not p,
    lambda p, q: p or not q,
    lambda p, q: p or q,
]


def sequences(problem, size, count=400):
    """Yield each example's tokens, the targets that are scored, and the tokens' difficulties."""
    inputs, targets = tensors(generate(problem, size, count), torch.device("cpu"))
    task = PROBLEMS[problem]
    present, scored, levels = task.present(inputs), task.scored(inputs), task.difficulties(inputs)
    assert not targets[~scored].any()
    assert not inputs.transpose(1, 2)[~present].any()
    for x, y, there, asked, level in zip(inputs, targets, present, scored, levels, strict=True):
        yield x.T[there].tolist(), y[asked.any(dim=1)].tolist(), level[there].tolist()


def symbols(hot):
    """Decode one-hot groups of ten, which are filled from the front."""
    groups = [hot[start : start + 10] for start in range(0, len(hot), 10)]
    used = sum(map(any, groups))
    assert [sum(group) for group in groups] == [1] * used + [0] * (len(groups) - used)
    return [group.index(1) for group in groups[:used]]


def assert_uniform(values, lowest, highest):
    counts = Counter(values)
    assert sorted(counts) == list(range(lowest, highest + 1))
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_parity_is_whether_the_count_of_ones_is_odd():
    lengths = []
    for (vector,), targets, (level,) in sequences("parity", 16):
        assert [abs(value) for value in vector] == [1] * level + [0] * (16 - level)
        assert targets == [[vector.count(1) % 2]]
        lengths.append(level)
    assert_uniform(lengths, 1, 16)


def test_a_short_parity_vector_is_read_as_if_filled_with_zeros():
    network = build_network(settings_for("parity", train_data=4, input_bits=9, width=8))
    inputs, _ = tensors(generate("parity", 4, 10), torch.device("cpu"))
    filled = torch.cat([inputs, torch.zeros(10, 5, 1)], dim=1)
    torch.testing.assert_close(network.start(inputs), network.start(filled))


def test_logic_applies_each_gate_to_the_latest_two_bits():
    lengths, counts, kinds = [], [], []
    for tokens, targets, levels in sequences("logic", 10):
        assert all(len(token) == 102 and token[0] == 0 for token in tokens[1:])
        expected = [tokens[0][0] == 1]
        for token, level in zip(tokens, levels, strict=True):
            bits, gates = [expected[-1], token[1] == 1], symbols(token[2:])
            for gate in gates:
                bits.append(GATES[gate](bits[-1], bits[-2]))
            expected.append(bits[-1])
            assert len(gates) == level
            kinds += gates
        assert targets == [[int(bit)] for bit in expected[1:]]
        lengths.append(len(tokens))
        counts += levels
    assert_uniform(lengths, 1, 10)
    assert_uniform(counts, 1, 10)
    assert_uniform(kinds, 0, 9)


@pytest.mark.parametrize("size", [2, 5])
def test_addition_is_the_running_sum_units_first(size):
    lengths, counts = [], []
    for tokens, targets, levels in sequences("addition", size):
        written = ["".join(map(str, reversed(symbols(token)))) for token in tokens]
        sums = [str(sum(map(int, written[:end]))) for end in range(2, len(tokens) + 1)]
        assert targets == [[*map(int, total[::-1]), *[10] * (6 - len(total))] for total in sums]
        assert levels == list(map(len, written))
        lengths.append(len(tokens))
        counts += levels
    assert_uniform(lengths, 1, 5)
    assert_uniform(counts, 1, size)


def test_sort_names_the_indices_in_ascending_order_after_the_flag():
    lengths, drawn = [], []
    for tokens, targets, levels in sequences("sort", 15):
        count = len(tokens) // 2
        values, flags = zip(*tokens[:count], strict=True)
        assert flags == (0,) * (count - 1) + (1,)
        assert tokens[count:] == [[0, 0]] * count
        assert targets == [[index] for index in sorted(range(count), key=values.__getitem__)]
        assert set(levels) == {count}
        lengths.append(count)
        drawn += values
    assert_uniform(lengths, 2, 15)
    assert stats.kstest(drawn, "norm").pvalue > 0.001


def passages(corpus, stream, size=4, count=200):
    selection = Selection(problem="text", source="book", data=size, stream=stream, count=count)
    return selection.examples(np.frombuffer(corpus, dtype=np.uint8))


def test_text_asks_for_the_next_byte_and_no_two_streams_share_any():
    corpus, seen = bytes(range(200)), []
    for stream in ("train", "validation", "search", "test"):
        inputs, targets = passages(corpus, stream, count=3000).encode()
        read = inputs.argmax(axis=1)
        assert inputs.sum() == read.size
        assert (targets[:, :, 0] == read + 1).all()
        assert (np.diff(read) == 1).all()
        seen.append((read.min(), targets.max()))
    assert seen == [(0, 159), (160, 169), (170, 179), (180, 199)]


def test_a_net_that_knows_nothing_spends_eight_bits_on_a_byte():
    settings = settings_for("text", width=4, halting="act", halting_bias=0)
    network = build_network(settings)
    for weight in network.parameters():
        weight.data.zero_()
    curve = evaluate(network, settings, passages(b"\0ab" * 99, "test", size=6), 5)
    assert curve.bits == pytest.approx([8] * 5)
    assert curve.accuracy == pytest.approx([1 / 3] * 5)  # It always names byte 0.
    assert curve.steps == [1, 2, 2, 2, 2]
    assert bytes(token.byte for token in curve.passage) in b"\0ab" * 3
    assert {(c.steps, round(c.bits, 4), round(c.entropy, 4)) for c in curve.passage} == {(2, 8, 8)}


@pytest.mark.parametrize("problem", ["parity", "logic", "addition", "sort"])
def test_the_first_examples_do_not_depend_on_how_many_follow(problem):
    assert (generate(problem, 4, 50).rows[:7] == generate(problem, 4, 7).rows).all()


def test_fresh_examples_depend_on_the_seed_and_the_epoch():
    def batches(seed):
        sizes = {"width": 4, "train_examples": 20, "batch_size": 10, "epochs": 2}
        with mock.patch("dtcore.train.batches.tensors", wraps=tensors) as spy:
            train(settings_for("parity", seed=seed, **sizes))
        return [call.args[0].rows.tobytes() for call in spy.call_args_list]

    assert batches(0) == batches(0)
    assert len({*batches(0), *batches(1)}) == 8
