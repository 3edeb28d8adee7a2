import pytest
import torch

from dtcore.build import build_network
from dtcore.optim.build import build_optimizer
from dtcore.optim.group_rates import GroupRates
from dtcore.optim.muon import orthogonalised
from dtcore.problems import settings_for


@pytest.mark.parametrize("shape", [(8, 72), (32, 3), (1, 5)])
def test_singular_vectors_are_kept_and_their_values_come_near_one(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    matrices *= torch.tensor([1e-6, 1, 1e6])[:, None, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    values = left.mT @ orthogonalised(matrices) @ right.mT
    diagonal = values.diagonal(dim1=1, dim2=2)
    assert 0.65 < diagonal.min() <= diagonal.max() < 1.25
    assert torch.allclose(values, diagonal.diag_embed(), atol=1e-4)


def test_a_gradient_of_zeros_moves_nothing():
    assert not orthogonalised(torch.zeros(1, 2, 3)).any()


def test_it_matches_torchs_muon_on_flattened_kernels():
    settings = settings_for("mazes", width=8, optimizer="muon", weight_decay=0.5, lr_throttle=False)
    network, draws = build_network(settings), torch.Generator().manual_seed(0)
    ours = build_optimizer(network, settings)
    GroupRates(ours, network, settings).set(0.1)
    start = [weight.detach().flatten(1).clone() for weight in network.parameters()]
    flat = [weight.clone().requires_grad_() for weight in start]
    theirs = torch.optim.Muon(flat, lr=0.1, weight_decay=0.5, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for weight, twin in zip(network.parameters(), flat, strict=True):
            weight.grad = torch.empty_like(weight).normal_(generator=draws)
            twin.grad = weight.grad.flatten(1).clone()
        ours.step()
        theirs.step()
    for weight, twin, first in zip(network.parameters(), flat, start, strict=True):
        assert (weight.flatten(1) - twin).norm() < 0.05 * (twin - first).norm()  # torch rounds.
