"""CUDA graphs that are kept only while they are measured to be exact, and to save time.

Whether a graph is used depends on the clock, so it must not change one bit of the result.
"""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache

import torch
from torch import Tensor

from dtcore.kernels.fast_paths import DIFFERS, warn

Work = Callable[[], object]

LEAST_SAVING = 0.2
"""Of the time. Splitting an update into graphs adds about a tenth, and the clock has noise."""


class Graphs:
    """Graphs that share memory, so work must leave its results in tensors that already exist."""

    def __init__(
        self, device: torch.device, state: Callable[[], Sequence[Tensor]], reset: Work
    ) -> None:
        """`state` gives those tensors, and `reset` clears up after work that raised."""
        self.recorder, self.state, self.reset = Recorder(device), state, reset
        self.recorded: dict[Hashable, Work] = {}
        self.uses, self.replays = Counter[Hashable](), Counter[Hashable]()
        self.saving, self.price = 0.5, 3.0
        """What a replay saves and a recording costs, in plain runs. These are first guesses."""
        self.given_up = False

    def pays(self, key: Hashable, ahead: float) -> bool:
        """Count a use of this key, and say whether to `run` it.

        `ahead` is the work that is still to come, as a multiple of what has been done. A key is
        recorded once its uses to come will repay that, and never at its first, when cuDNN and the
        optimizer set up.
        """
        before, self.uses[key] = self.uses[key], self.uses[key] + 1
        repays = (before - 1) * ahead * self.saving > self.price  # One repeat may be luck.
        return not self.given_up and (repays or key in self.recorded)

    def run(self, key: Hashable, work: Work) -> None:
        """Do what was recorded for `work`. Replays 1, 2, 4, 8 and so on are checked and timed."""
        self.replays[key] += 1
        if self.given_up:
            work()
        elif self.replays[key].bit_count() > 1:
            self.recorded[key]()
        else:
            self._check(key, work)

    def _check(self, key: Hashable, work: Work) -> None:
        """Do it both ways, and leave what the plain way gave."""
        before = []
        try:
            before = self._copies()
            plain = self.recorder.timed(lambda: self.recorder.do(work))
            expected = self._copies()
            _restore(before)
            if key not in self.recorded:
                self.price = 2 + self.recorder.timed(lambda: self._record(key, work)) / plain
            replay = self.recorder.timed(self.recorded[key])
            fault = "" if all(_same(*pair) for pair in expected) else DIFFERS
        except RuntimeError as error:  # If the plain way has this error too, it is raised below.
            fault = str(error).strip().partition("\n")[0].rstrip(".")
        if fault:
            self._give_up()
            self.reset()
            _restore(before)
            work()
            warn(f"A CUDA graph was given up, so updates are slower: {fault}.")
        elif self.replays[key] > 1:  # The first replay also uploads the graph.
            self.saving = 1 - replay / plain
            if self.saving < LEAST_SAVING:
                self._give_up()

    def _copies(self) -> list[tuple[Tensor, Tensor]]:
        return [(each, each.clone()) for each in self.state()]

    def _record(self, key: Hashable, work: Work) -> None:
        self.recorded[key] = self.recorder.record(work)

    def _give_up(self) -> None:
        self.given_up = True
        self.recorded.clear()
        torch.cuda.empty_cache()


class Recorder:
    """All that is asked of CUDA. A graph cannot be recorded on the main stream."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.pool = device, torch.cuda.graph_pool_handle()

    def do(self, work: Work) -> None:
        main, side = torch.cuda.current_stream(self.device), _side_stream(self.device)
        side.wait_stream(main)
        try:
            with torch.cuda.stream(side):
                work()
        finally:
            main.wait_stream(side)

    def timed(self, work: Work) -> float:
        torch.cuda.synchronize(self.device)
        began = time.perf_counter()
        work()
        torch.cuda.synchronize(self.device)
        return time.perf_counter() - began

    def record(self, work: Work) -> Work:
        """Record the work without doing it, and return what replays it."""
        graph = torch.cuda.CUDAGraph()

        def captured() -> None:
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            try:
                work()
            finally:
                graph.capture_end()

        self.do(captured)
        return graph.replay


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for the process: torch keeps freed memory for the stream that used it."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


def _same(found: Tensor, expected: Tensor) -> bool:
    return bool(((found == expected) | (found.isnan() & expected.isnan())).all())


def _restore(copies: Sequence[tuple[Tensor, Tensor]]) -> None:
    for tensor, value in copies:
        tensor.copy_(value)
