import pytest
import torch

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.problems import settings_for

CHANGES = {
    "load": lambda network, other: network.load_state_dict(other.state_dict()),
    "data": lambda network, other: [
        a.data.copy_(b) for a, b in zip(network.parameters(), other.parameters(), strict=True)
    ],
}


@pytest.mark.parametrize("change", CHANGES)
@torch.no_grad()
def test_a_step_uses_the_weights_as_they_are_now(change):
    settings = [settings_for("prefix_sums", width=16, seed=seed) for seed in (0, 1)]
    (network, other), examples = map(build_network, settings), generate("prefix_sums", 8, 4)
    evaluate(network, settings[0], examples, 2)
    state, context = network.start(tensors(examples, torch.device("cpu"))[0])
    CHANGES[change](network, other)
    assert network.read(network.step(state, context, 0)).equal(
        other.read(other.step(state, context, 0))
    )
