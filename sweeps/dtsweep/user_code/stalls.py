"""Saying which work has made no progress, and for how long. A user's code may hang."""

import logging
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dtsweep.text.words import duration

PATIENCE_SECONDS = 120.0
TIMES_THE_LONGEST = 5
"""Work whose steps are slow gets this many times its longest one."""

log = logging.getLogger(__name__)


@dataclass
class _Waiting:
    what: str
    since: float
    longest: float
    allowed: float


class Stalls:
    """It warns from a thread of its own, and again whenever the silence has doubled."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, _Waiting] = {}

    def heard(self, key: Hashable, what: str) -> None:
        """`what` names the work, and the last that is known of it."""
        now, before = time.monotonic(), self._waiting.get(key)
        longest = max(before.longest, now - before.since) if before else 0
        self._waiting[key] = _Waiting(
            what, now, longest, max(PATIENCE_SECONDS, TIMES_THE_LONGEST * longest)
        )

    def forget(self, key: Hashable) -> None:
        self._waiting.pop(key, None)

    @contextmanager
    def watched(self) -> Iterator[None]:
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(PATIENCE_SECONDS / 20):
                for each in list(self._waiting.values()):
                    if (silence := time.monotonic() - each.since) > each.allowed:
                        each.allowed = 2 * silence
                        log.warning(
                            "No progress for %s in %s. If it hangs, Ctrl-C keeps the work so far.",
                            duration(silence),
                            each.what,
                        )

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


@contextmanager
def watching(what: str) -> Iterator[None]:
    """For one piece of work in this process."""
    (stalls := Stalls()).heard(None, what)
    with stalls.watched():
        yield
