"""PonderNet, against a worked example and against a loop over single examples."""

import pytest
import torch
from torch.nn import functional

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.methods import PonderNet, TokenByToken
from dtcore.methods.ponder import divergence, log_halting
from dtcore.networks import Network
from dtcore.problems import problem_of, settings_for
from tests.dtcore.batches import seeded_batch

CPU = torch.device("cpu")
SETTINGS = settings_for("prefix_sums", halting="ponder", max_iters=3, width=2, tau=0.01)


class Scripted(Network):
    """A net whose steps halt with probability 0.1, 0.8 and 0.3, at losses 0.9, 0.5 and 0.2."""

    def __init__(self):
        super().__init__()
        self.trained_by = PonderNet(SETTINGS.changed(width=1, halting_bias=0))
        self.trained_by.halting_unit.weight.data.fill_(1)

    def start(self, inputs):
        return inputs[:, :, :1] * 0, inputs

    def step(self, state, context, done):
        return state + 1

    def features(self, state, scored):
        return torch.tensor([0.1, 0.8, 0.3]).logit()[state[:, 0].long() - 1]

    def read(self, state):
        right = (-torch.tensor([0.9, 0.5, 0.2])[state.long() - 1]).exp()
        return torch.cat([right, 1 - right], dim=1).log()


def test_the_worked_example():
    log_p = log_halting(torch.tensor([[0.1], [0.8], [0.3]]))
    assert log_p.exp().flatten().tolist() == pytest.approx([0.1, 0.72, 0.18])
    assert divergence(log_p, 0.2).item() == pytest.approx(0.35755, abs=1e-5)  # Not 0.41895.
    batch = seeded_batch(torch.zeros(2, 1, 1), torch.zeros(2, 1, dtype=torch.long))
    loss = (network := Scripted()).trained_by.loss(network, batch)
    assert loss.total.item() == pytest.approx(0.489575, abs=1e-6)
    assert loss.terms["steps"].item() == pytest.approx(0.1 + 2 * 0.72 + 3 * 0.18)


def test_a_test_draws_each_halt_with_its_chance_and_answers_with_that_step():
    network, batch = Scripted(), seeded_batch(torch.zeros(20_000, 1, 1))
    *_, (logits, steps) = network.trained_by.answers(network, batch, 1, 3)
    shares = steps.flatten().long().bincount()[1:] / len(steps)
    assert shares.tolist() == pytest.approx([0.1, 0.72, 0.18], abs=0.01)
    torch.testing.assert_close(logits, network.read(steps[:, :, None]))


def test_training_stops_unrolling_once_every_example_has_almost_surely_halted():
    settings = settings_for("parity", halting="ponder", halting_bias=1, width=4, train_data=4)
    network, taken = build_network(settings), []
    network.trained_by.halting_unit.weight.data.zero_()  # Each step halts with 73%; 2% outlast 3.
    network.trained_by.halting_unit.register_forward_hook(lambda *_: taken.append(1))
    network.trained_by.loss(network, seeded_batch(*tensors(generate("parity", 4, 5), CPU)))
    assert len(taken) == 3


def test_a_sequence_sums_its_tokens_and_leaves_out_the_padding():
    """With a cap of one step, PonderNet is the plain recurrent net."""
    settings = settings_for("addition", halting="ponder", max_iters=1, width=4)
    network, (inputs, targets) = build_network(settings), tensors(generate("addition", 3, 9), CPU)
    plain = TokenByToken(settings_for("addition", width=4)).loss(
        network, seeded_batch(inputs, targets)
    )
    loss = network.trained_by.loss(network, seeded_batch(inputs, targets))
    torch.testing.assert_close(loss.total, plain.total)
    assert loss.terms["steps"] == 1


@pytest.mark.parametrize("reads", ["mean", "least"])
def test_a_mazes_loss_and_its_gradient_are_those_of_a_plain_loop(reads):
    changes = {"max_iters": 3, "width": 4, "halting_bias": -1, "tau": 0.5, "ponder_prior": 0.4}
    settings = settings_for("mazes", halting="ponder", halting_reads=reads, **changes)
    network, (inputs, targets) = build_network(settings), tensors(generate("mazes", 3, 4), CPU)
    unit, prior, expected = network.trained_by.halting_unit, torch.tensor([1, 0.6, 0.36]) / 1.96, 0
    for maze, target in zip(inputs[:, None], targets[:, None], strict=True):
        (state, context), left, scored = network.start(maze), 1, problem_of(settings).scored(maze)
        for done in range(3):
            state = network.step(state, context, done)
            seen = state[0][:, scored[0]]
            logit = unit.weight @ seen.mean(dim=1) + unit.bias
            if reads == "least":
                logit = -(-(unit.weight @ seen.detach() + unit.bias)).exp().sum().log()
            chance = left * (logit.sigmoid() if done < 2 else 1)
            loss = functional.cross_entropy(network.read(state), target, reduction="none")[scored]
            expected += chance * (loss.mean() + 0.5 * (chance / prior[done]).log()) / 4
            left = left - chance
    actual = network.trained_by.loss(network, seeded_batch(inputs, targets)).total
    gradients = (torch.autograd.grad(loss, [*network.parameters()]) for loss in (actual, expected))
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*gradients)
    assert evaluate(network, settings, generate("mazes", 5, 4), 4).steps[0] == 1
