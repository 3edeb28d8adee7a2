"""How often a run is saved, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from dtcore.checkpoint import format


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(format, "time", clock)
    return clock


def saved_epochs(clock, epochs, epoch_seconds, save_seconds):
    saved = []

    def save(checkpoint):
        clock.now += save_seconds(checkpoint.done)
        saved.append(checkpoint.done)

    with format.saving_on_schedule(save) as offer:
        for done in range(1, epochs + 1):
            clock.now += epoch_seconds
            offer(SimpleNamespace(done=done, finished=done == epochs))
    return saved


def test_saving_takes_under_a_twentieth_however_slow_it_grows(clock):
    saved = saved_epochs(clock, 5000, 0.01, lambda done: 0.005 + done * 4e-5)
    assert saved[-1] == 5000
    assert clock.now < 50 / (1 - 1 / 20)


def test_long_epochs_are_each_saved(clock):
    assert saved_epochs(clock, 5, 10, lambda done: 0.1) == [1, 2, 3, 4, 5]
