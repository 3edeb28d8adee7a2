"""Warning about work that has made no progress for a long time, since a user's code may hang."""

import logging
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dtsweep.text.words import duration

PATIENCE_SECONDS = 120.0
SLOW_STEP_FACTOR = 5
"""Work with slow steps may be silent for this many times its longest step."""
_WARNING = "No progress for %s in %s. If it hangs, Ctrl-C keeps the work so far."

log = logging.getLogger(__name__)


@dataclass
class _Work:
    description: str
    last_progress: float
    longest_step: float
    allowed_silence: float


class StallWatcher:
    """A thread that warns when work is silent too long, and again whenever the silence doubles."""

    def __init__(self) -> None:
        self._work: dict[Hashable, _Work] = {}

    def heard(self, key: Hashable, description: str) -> None:
        """Note that this work made progress. `description` names it and says how far it is."""
        now, before = time.monotonic(), self._work.get(key)
        longest = max(before.longest_step, now - before.last_progress) if before else 0
        allowed = max(PATIENCE_SECONDS, SLOW_STEP_FACTOR * longest)
        self._work[key] = _Work(description, now, longest, allowed)

    def forget(self, key: Hashable) -> None:
        self._work.pop(key, None)

    @contextmanager
    def watched(self) -> Iterator[None]:
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(PATIENCE_SECONDS / 20):
                for work in list(self._work.values()):
                    if (silence := time.monotonic() - work.last_progress) > work.allowed_silence:
                        work.allowed_silence = 2 * silence
                        log.warning(_WARNING, duration(silence), work.description)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


@contextmanager
def warn_if_slow(description: str) -> Iterator[None]:
    """Warn if this block takes too long."""
    stalls = StallWatcher()
    stalls.heard(None, description)
    with stalls.watched():
        yield
