"""These tests run on a real card, or else on the pretend one, by `tests/test_on_a_card.py`."""

import os

import pytest

from dtcore.devices.cuda import why_gpu_is_unusable


@pytest.fixture(autouse=True)
def _a_card():
    if why_gpu_is_unusable():
        pytest.skip("needs a GPU")


@pytest.fixture
def pretend():
    """For what cannot be brought about on a real card."""
    if "PRETEND_CARDS" not in os.environ:
        pytest.skip("needs the pretend card")
