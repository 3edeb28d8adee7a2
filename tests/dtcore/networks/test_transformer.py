"""The looped transformer, against torch's own layer and attention that is written out."""

import math

import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices.transfer import tensors
from dtcore.networks.attention import Reach, attend, rotated
from dtcore.problems import settings_for

CPU = torch.device("cpu")
NAMES = {
    **{"project.": "self_attn.in_proj_", "merge.": "self_attn.out_proj."},
    **{"widen.": "linear1.", "narrow.": "linear2."},
}


def torchs_layer(layer, width):
    twin = nn.TransformerEncoderLayer(
        width, layer.heads, 2 * width, 0, "gelu", batch_first=True, norm_first=True
    )
    weights = layer.state_dict()
    for ours, theirs in NAMES.items():
        weights = {name.replace(ours, theirs): weight for name, weight in weights.items()}
    twin.load_state_dict(weights)
    return twin


def allowed(shape, causal, window):
    places = torch.cartesian_prod(*map(torch.arange, shape)).view(-1, len(shape))
    near = (places[:, None] - places[None]).abs().amax(2) <= (window or math.inf)
    return near.tril() if causal else near


@pytest.mark.parametrize("recall", [True, False])
@pytest.mark.parametrize(("causal", "window"), [(False, None), (True, None), (True, 2)])
def test_an_iteration_is_torchs_layers_and_a_norm(recall, causal, window):
    changes = {"recall": recall, "causal": causal, "window": window, "positions": "none"}
    network = build_network(settings_for("token_copy", width=16, layers=2, **changes))
    inputs, _ = tensors(generate("token_copy", 4, 3), CPU)
    *layers, norm = network.blocks[0]
    embedded = network.embed(inputs)
    expected = 0 if recall else embedded
    for _ in range(3):
        if recall:
            expected = expected + embedded
        for layer in layers:
            expected = torchs_layer(layer, 16)(expected, ~allowed((9,), causal, window))
        expected = norm(expected)
    torch.testing.assert_close(network.advance(*network.start(inputs), 0, 3), expected)


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("window", [1, 3, 14])
@pytest.mark.parametrize("shape", [(5,), (61,), (144,), (3, 4), (13, 18), (1, 90)])
def test_a_window_is_a_mask_with_the_same_gradients(shape, window, causal):
    given = torch.randn(3, 2, 2, math.prod(shape), 4, dtype=torch.float64, requires_grad=True)
    queries, keys, values = given
    scores = (queries @ keys.mT / 2).masked_fill(~allowed(shape, causal, window), -math.inf)
    results = attend(*given, Reach(shape, causal, window)), scores.softmax(-1) @ values
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(r.square().sum(), given) for r in results))


@pytest.mark.parametrize("shapes", [[(240,), (960,)], [(24, 24), (48, 48)]])
def test_a_window_costs_in_proportion_to_the_positions(shapes):
    def flops(shape):
        given = torch.empty(3, 1, 1, math.prod(shape), 4, device="meta")
        with FlopCounterMode(display=False) as counter:
            attend(*given, Reach(shape, False, 2))
        return counter.get_total_flops()

    assert flops(shapes[1]) == 4 * flops(shapes[0]) > 0


def test_rotary_scores_depend_on_the_offset_along_each_axis():
    query, key = (rotated(row.expand(1, 30, 1, 8), (5, 6))[0, :, 0] for row in torch.randn(2, 8))
    scores = (query @ key.T).view(5, 6, 5, 6)
    torch.testing.assert_close(scores[:-1, :-2, :-1, :-2], scores[1:, 2:, 1:, 2:])
    assert len({round(float(scores[0, 0, y, x]), 4) for y, x in ((0, 0), (0, 1), (1, 0))}) == 3


@pytest.mark.parametrize(
    ("positions", "knows_order"), [("none", False), ("rotary", True), ("learned", True)]
)
def test_positions_tell_the_order_even_beyond_the_training_size(positions, knows_order):
    settings = settings_for(
        "prefix_sums", model="transformer", width=8, train_data=4, positions=positions
    )
    network, (inputs, _) = build_network(settings), tensors(generate("prefix_sums", 9, 3), CPU)
    one, other = (
        network.read(network.advance(*network.start(x), 0, 2)) for x in (inputs, inputs.flip(2))
    )
    assert torch.allclose(one, other.flip(2), atol=1e-5) != knows_order


def test_the_prelude_and_the_coda_run_once():
    network, calls = build_network(settings_for("token_copy", prelude=2, coda=1)), []
    for name in ("prelude", "coda"):
        for layer in getattr(network, name)[:2]:
            layer.register_forward_hook(lambda *_, name=name: calls.append(name))
    network.read(
        network.advance(*network.start(tensors(generate("token_copy", 2, 2), CPU)[0]), 0, 5)
    )
    assert calls == ["prelude", "prelude", "coda", "coda"]  # The coda's second is its norm.
