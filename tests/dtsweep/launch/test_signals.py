"""A signal that comes as a command exits, as Slurm's does when a job queues itself again."""

import signal

import pytest

from dtsweep.launch.stop import Interrupted, Stop


def test_a_signal_interrupts_a_command_but_not_its_exit():
    stop = Stop()
    with stop.listening():
        with pytest.raises(Interrupted):
            signal.raise_signal(signal.SIGTERM)
        stop.end()
        signal.raise_signal(signal.SIGTERM)
