"""These tests run on a real GPU, or else on the pretend one, by `test_on_a_pretend_gpu.py`."""

import os

import pytest

from dtcore.devices.cuda import why_gpu_is_unusable


@pytest.fixture(autouse=True)
def _a_gpu():
    if why_gpu_is_unusable():
        pytest.skip("needs a GPU")


@pytest.fixture
def pretend():
    """For what cannot be brought about on a real GPU."""
    if "PRETEND_GPUS" not in os.environ:
        pytest.skip("needs the pretend GPU")
