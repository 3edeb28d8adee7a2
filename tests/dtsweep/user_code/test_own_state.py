"""A user's method that owns layers, or keeps state from one update to the next."""

import pytest
import torch

from dtcore.data import generate
from dtcore.evaluate import evaluate
from dtsweep.api import load_network
from tests.manual import write_own_classes
from tests.weights import assert_resumes, checkpoint_of

METHODS = """
import random
from collections import deque
import numpy as np
import torch
from torch import nn
from dtcore.methods import Answer, Loss, Method, Progressive
from dtcore.networks import DeepThinking

class Replays(Progressive):
    def __init__(self, settings):
        super().__init__(settings)
        self.earlier, self.weigh = deque(maxlen=3), lambda loss: loss / 2
        self.draws, self.uses = np.random.default_rng(0), np.zeros(1)

    def loss(self, network, batch):
        self.earlier.append(batch)
        self.uses += 1
        again = self.earlier[self.draws.integers(len(self.earlier))]
        old = self.weigh(super().loss(network, again).total) * float(self.uses[0])
        return Loss(super().loss(network, batch).total + old)

class Smooths(Progressive):
    def __init__(self, settings):
        super().__init__(settings)
        self.register_buffer("mean", None)

    def extra_terms(self, states, logits, batch):
        now = logits.detach().mean()
        self.mean = now if self.mean is None else self.mean.lerp(now, 0.1)
        return {"drift": (logits - self.mean).square() * (random.random() + np.random.rand())}

class OwnHead(Method):
    def __init__(self, settings):
        super().__init__(settings)
        self.head = nn.Conv2d(settings.width, 2, 1)

    def logits(self, network, batch, count):
        return self.head(network.advance(*network.start(batch.inputs), 0, count))[:, :, 0]

    def loss(self, network, batch):
        return Loss(self.cross_entropy(self.logits(network, batch, 2), batch))

    def answers(self, network, batch, first, last):
        for count in range(first, last + 1):
            steps = torch.full((len(batch.inputs), 1), count)
            yield Answer(self.logits(network, batch, count), steps)

class Anneals(DeepThinking):
    passes = 0

    def start(self, inputs):
        self.passes += self.training
        return super().start(inputs * (1 + self.passes / 10))

class Counter:
    count = 0

class Opaque(Progressive):
    def __init__(self, settings):
        super().__init__(settings)
        self.counter = Counter()

    def extra_terms(self, states, logits, batch):
        self.counter.count += 1
        return {}

class Global(Progressive):
    def extra_terms(self, states, logits, batch):
        Counter.count += 1
        return {"size": Counter.count * logits.square()}
"""


@pytest.fixture
def mine(project):
    (project.root / "mine.py").write_text(METHODS)
    write_own_classes(project.root)
    return project


@pytest.mark.parametrize(
    "base",
    [
        "method: again:Again",
        "method: mine:Replays",
        "method: mine:Smooths",
        "method: mine:Smooths, ema: 0.5",
        "method: mine:OwnHead, ema: 0.5",
        "model: mine:Anneals",
    ],
)
def test_it_resumes_and_goes_on_bit_for_bit(mine, base):
    assert_resumes(mine, mine.tiny(f"base: {{{base}}}"))


def test_a_methods_layers_are_trained_counted_and_used_in_tests(mine):
    mine.run(mine.tiny("arms: {mine: {method: mine:OwnHead}, plain: {}}"))
    runs = mine.table("runs")
    assert runs.parameters[0] - runs.parameters[1] == 4 * 2 + 2
    network, settings = load_network(runs.run_id[0]), checkpoint_of(mine, runs.run_id[0]).settings
    head = network.trained_by.head
    untrained = type(network.trained_by)(settings).head
    assert not torch.equal(head.weight, untrained.weight)
    shares = []
    for bias in ([99.0, 0], [0, 99.0]):
        head.bias.data = torch.tensor(bias)
        shares += evaluate(network, settings, generate("prefix_sums", 5, 7), 1).position_accuracy
    ones = generate("prefix_sums", 5, 7).encode()[1].mean()
    assert shares == pytest.approx([1 - ones, ones])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Opaque", "changes self.counter as it trains, and a Counter cannot"),
        ("Global", "not saved"),
    ],
)
def test_state_that_cannot_be_saved_is_refused_by_plan(mine, name, message):
    ran = mine.cli("plan", mine.tiny(f"base: {{method: mine:{name}}}"))
    assert ran.status == 2
    assert f"spec.yaml:2: base.method names mine:{name}" in ran.err
    assert message in ran.err
