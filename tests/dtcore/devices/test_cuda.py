"""What is worked out differently for a GPU, on a machine that may have none."""

from dataclasses import replace
from unittest import mock

import pytest
import torch

from dtcore.checkpoint import Checkpoint
from dtcore.data import splits_for
from dtcore.devices import cuda
from dtcore.kernels.spectral_norm import norm_by_squaring
from dtcore.problems import settings_for
from dtcore.train import loop, update


def test_a_driver_that_is_too_old_is_named_with_the_wheel(monkeypatch):
    error = RuntimeError("The NVIDIA driver is too old (found version 11040). Please update it.")
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=error))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(cuda, "installed_gpus", lambda: [("Tesla T4", "470.82")])
    assert cuda.why_gpu_is_unusable().startswith(
        f"The NVIDIA driver is too old (found version 11040). torch {torch.__version__} is built "
        "for CUDA 13.0, and the Tesla T4 has the driver 470.82. Install"
    )


def test_a_full_gpu_is_not_blamed_on_the_wheel_and_is_tried_again(monkeypatch):
    error = RuntimeError("CUDA error: out of memory")
    monkeypatch.setattr(torch.cuda, "mem_get_info", mock.Mock(side_effect=error))
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=[error, torch.ones(2)]))
    assert cuda.is_full(0)
    assert cuda.why_gpu_is_unusable().startswith("Another program has taken its memory.")
    assert cuda.why_gpu_is_unusable() == ""


@pytest.mark.parametrize("gap", [0.5, 1e-2, 1e-4, 1e-6, 0])
def test_the_norm_by_squaring_is_the_largest_singular_value(gap):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(16, 48), full_matrices=False)
    values = 3 * torch.cat([torch.ones(1), torch.full([5], 1 - gap), torch.rand(10) / 2])
    matrix = (left * values @ right).requires_grad_()
    (norm := norm_by_squaring(matrix)).backward()
    assert norm.item() == pytest.approx(3, rel=3e-6)
    if gap >= 1e-2:  # Otherwise float32 does not tell the top vectors apart.
        torch.testing.assert_close(matrix.grad, left[:, :1] @ right[:1], atol=1e-4, rtol=0)


def test_in_float16_a_resumed_run_keeps_its_loss_scale(tmp_path):
    small = {"width": 4, "max_iters": 2, "train_data": 4, "train_examples": 50, "batch_size": 10}
    settings = replace(settings_for("prefix_sums", epochs=3, **small), init_gain=6.0)
    with mock.patch.object(update, "arithmetic_for", return_value="float16"):
        first, *_, whole = loop.train_epochs(settings, splits_for(settings), "cpu")
        first.save(tmp_path / "run.pt")
        assert Checkpoint.load(tmp_path / "run.pt").optimizer["scaler"]["scale"] < 2**16
        resumed = loop.train(settings, path=tmp_path / "run.pt")
    torch.testing.assert_close(resumed.last, whole.last, rtol=0, atol=0)
