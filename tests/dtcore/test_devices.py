"""What is done about cards that fail, on a machine that may have none."""

from dataclasses import replace
from unittest import mock

import torch

import dtcore.train as train
from dtcore import devices, update
from dtcore.checkpoint import Checkpoint
from dtcore.data import splits_for
from dtcore.problems import settings_for


def test_a_card_for_which_torch_has_no_kernels_is_not_used():
    error = torch.AcceleratorError("CUDA error: no kernel image is available\nSearch for it.")
    with (
        mock.patch("torch.cuda.is_available", return_value=True),
        mock.patch("torch.cuda.get_device_name", return_value="Tesla V100"),
        mock.patch("torch.ones", side_effect=error),
    ):
        assert devices.gpu_trouble.__wrapped__() == (
            "CUDA error: no kernel image is available. Install a build of torch for the Tesla V100."
        )


def test_in_float16_a_resumed_run_keeps_its_loss_scale(tmp_path):
    small = {"width": 4, "max_iters": 2, "train_data": 4, "train_examples": 50, "batch_size": 10}
    settings = replace(settings_for("prefix_sums", epochs=3, **small), init_gain=6.0)
    with mock.patch.object(update, "arithmetic_for", return_value="float16"):
        first, *_, whole = train.train_epochs(settings, splits_for(settings), "cpu")
        first.save(tmp_path / "run.pt")
        assert Checkpoint.load(tmp_path / "run.pt").optimizer["scaler"]["scale"] < 2**16
        resumed = train.train(settings, path=tmp_path / "run.pt")
    torch.testing.assert_close(resumed.last, whole.last, rtol=0, atol=0)
