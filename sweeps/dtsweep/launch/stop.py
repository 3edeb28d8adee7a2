"""Turning Ctrl-C, SIGTERM and `--max-hours` into one request to stop."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from dtsweep.text.errors import UserError

PATIENCE_SECONDS = 2
"""A second signal this long after the first is obeyed at once, in case Ray hangs."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(BaseException):
    """Raised for Ctrl-C or SIGTERM."""


class Stop:
    """True once a signal has come or the time is up. A signal also raises `Interrupted`."""

    def __init__(self, hours: float | None = None) -> None:
        if hours is not None and not hours > 0:
            raise UserError(f"--max-hours is {hours:g}. Use a number above 0.")
        self.signal: int | None = None
        self.began = time.monotonic()
        self.limit = "--max-hours"
        """The name of the limit that sets the deadline."""
        self._deadline = math.inf if hours is None else self.began + hours * 3600
        self._deferred = self._ended = False
        self._signalled_at = math.inf

    def __bool__(self) -> bool:
        return self.signal is not None or self.seconds_left <= 0

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def limit_to(self, seconds: float, limit: str = "--max-hours") -> None:
        if seconds < self.seconds_left:
            self._deadline, self.limit = time.monotonic() + seconds, limit

    def listen(self) -> None:
        """Handle the signals. Call this again after `ray.init`, whose handler would abort."""
        for number in _SIGNALS:
            signal.signal(number, self._on_signal)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Handle the signals within the block, and then restore the script's handlers."""
        before = {number: signal.getsignal(number) for number in _SIGNALS}
        self.listen()
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Hold `Interrupted` back until the block ends, so that its work can stop cleanly."""
        self._deferred = True
        try:
            yield
        finally:
            self._deferred = False
        if self.signal is not None:
            raise Interrupted

    def end(self) -> None:
        """Ignore further signals, since the command is over and nothing would catch the error."""
        self._ended = True

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._ended:
            return
        if self.signal is None:
            self.signal, self._signalled_at = number, time.monotonic()
        if not self._deferred or time.monotonic() - self._signalled_at > PATIENCE_SECONDS:
            raise Interrupted
