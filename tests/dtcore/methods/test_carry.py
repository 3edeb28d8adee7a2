"""`carry`, against a plain loop over single slots."""

import numpy as np
import pytest
import torch

from dtcore.config.parts import BUILT_IN, part
from dtcore.data import generate
from dtcore.devices.transfer import tensors
from dtcore.methods import Batch
from tests.dtcore.methods.test_unrolled import CPU, built
from tests.weights import assert_resumes


def test_an_example_stays_until_it_is_right_or_has_had_its_segments():
    _, network = built(carry=True, segments=3, max_iters=2)
    method, slots, ends = network.trained_by, [None] * 40, set()
    for examples in generate("prefix_sums", 3, 320).batches(40):
        batch = Batch(*tensors(examples, CPU), np.random.PCG64(0))
        losses = []
        for row, held in enumerate(slots):
            inputs, targets, done = held or (batch.inputs[[row]], batch.targets[[row]], 0)
            logits = network.read(network.advance(*network.start(inputs), 0, 2 * done + 2))
            losses.append(torch.nn.functional.cross_entropy(logits, targets))
            right = torch.equal(logits.argmax(dim=1), targets)
            slots[row] = None if right or done == 2 else (inputs, targets, done + 1)
            ends.add((right, done))
        for _ in range(2):  # An optimizer with a closure asks more than once.
            torch.testing.assert_close(
                method.loss(network, batch).total, torch.stack(losses).mean()
            )
    assert {(True, 0), (False, 2)} <= ends


def test_the_gradient_stops_at_the_carried_state_but_reaches_the_input():
    _, network = built(carry=True, max_iters=1)
    for seed in range(2):
        network.zero_grad()
        batch = Batch(*tensors(generate("prefix_sums", 40, 4), CPU), np.random.PCG64(seed))
        network.trained_by.loss(network, batch).total.backward()
        assert bool(network.projection.weight.grad.any()) == (seed == 0)
        assert network.recall.input.weight.grad.any()


@pytest.mark.parametrize("model", [name for name in BUILT_IN["model"] if name != "peers"])
def test_it_resumes_bit_for_bit_on_every_net(project, model):
    problem = "logic" if part("model", model).reads_tokens else "prefix_sums"
    spec = project.tiny(f"""
base: {{model: {model}, problem: {problem}, heads: 1, method: unrolled, segments: 5,
       train_mix: 3, ema: 0.5, scheduler: constant}}
grid: {{carry: [true, false]}}""")
    assert_resumes(project, spec)
    assert project.table("history").groupby("run_id").loss.last().nunique() == 2


def test_a_test_begins_at_twice_the_segments_and_they_count_only_with_carry(project):
    spec = project.tiny("""
base: {method: unrolled}
grid: {carry: [true, false], segments: [3, 5]}
evaluate: [{examples: 2}]""")
    cells = project.plan(spec).sweep.cells
    assert [cell.evaluations[0].iterations for cell in cells][:3] == [12, 20, 4]
    assert len({cell.runs[0] for cell in cells}) == 3
