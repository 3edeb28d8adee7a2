"""A test in several threads gives what one thread gives."""

import threading
from unittest import mock

import pytest
import torch

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices import batch_size
from dtcore.evaluate import Restarts, evaluate, loop
from dtcore.evaluate.tester import Tester as OneThread
from dtcore.problems import settings_for

CASES = {
    "skipping": ({}, {}),
    "doubled": ({"group_norm": True}, {"most": 24}),
    "restarts": ({}, {"restarts": Restarts(3, choose="vote")}),
    "settled": ({}, {"rule": "settled", "confidence": 0.0}),
    "ACT on sequences": ({"problem": "logic", "halting": "act", "halting_bias": -1.0}, {}),
}


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setitem(batch_size.STATE_SIZE, "cpu", 3 * 8 * 4)
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(1)


def net_and_examples(**changes):
    settings = settings_for(**{"problem": "prefix_sums", "width": 8, "init_gain": 2.0} | changes)
    return build_network(settings), settings, generate(settings.problem, 3, 31)


@pytest.mark.parametrize("seed", range(4))  # So the first right answer falls in different threads.
@pytest.mark.parametrize("case", CASES)
def test_three_threads_give_the_curve_of_one(case, seed):
    changes, options = CASES[case]
    arguments = net_and_examples(seed=seed, **changes)
    with mock.patch.object(loop, "in_threads", wraps=loop.in_threads) as spy:
        shared = evaluate(*arguments, 6, **options)
    assert (len(spy.call_args.args[0]), torch.get_num_threads()) == (3, 3)
    torch.set_num_threads(1)
    assert shared == evaluate(*arguments, 6, **options)


def test_a_hook_sees_every_example_in_the_callers_thread():
    network, settings, examples = net_and_examples()
    seen = []
    network.projection.register_forward_hook(
        lambda module, inputs, out: seen.extend([threading.current_thread()] * len(out))
    )
    evaluate(network, settings, examples, 2)
    assert seen == [threading.current_thread()] * len(examples)


@pytest.mark.parametrize("changes", [{}, {"group_norm": True}], ids=["skipping", "plain"])
def test_an_error_in_one_thread_ends_the_others_and_is_the_one_raised(changes, monkeypatch):
    network, settings, examples = net_and_examples(**changes)
    score, ended = OneThread.score, []

    def failing(tester, *arguments):
        if tester.examples.indices[-1] == len(examples) - 1:
            raise MemoryError
        assert tester.test.cancelled.wait(60)
        ended.append(score(tester, *arguments))

    monkeypatch.setattr(OneThread, "score", failing)
    with pytest.raises(MemoryError):
        evaluate(network, settings, examples, 5)
    assert not ended
