"""The two halves that a GPU records, run here without recording them."""

from unittest import mock

import pytest
import torch

from dtcore.data import generate
from dtcore.kernels import replay
from dtcore.kernels.devices import tensors
from dtcore.networks import build_network
from dtcore.optim.optimizers import set_rate
from dtcore.problems import settings_for
from dtcore.train import Update
from tests.dtcore.batches import seeded_batch


@pytest.mark.parametrize("alpha", [0.0, 0.5, 1.0])
def test_an_update_in_two_halves_is_the_plain_update(alpha, monkeypatch):
    monkeypatch.setattr(replay, "Graphs", lambda device: mock.Mock(run=lambda key, work: work()))
    settings = settings_for("prefix_sums", width=4, max_iters=4, alpha=alpha, optimizer="sgd")
    examples = tensors(generate("prefix_sums", 6, 8), torch.device("cpu"))
    plain, halved = (Update(build_network(settings), settings) for _ in range(2))
    measured = []
    for owner, update in ((plain, plain), (halved, replay.Replay(halved, halved.method))):
        set_rate(owner.optimizer, 0.5)
        batch = seeded_batch(*examples)
        measured.append([update(batch) for _ in range(8)])
    torch.testing.assert_close(*measured)
    torch.testing.assert_close(plain.network.state_dict(), halved.network.state_dict())
