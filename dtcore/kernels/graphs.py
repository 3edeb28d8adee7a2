"""CUDA graphs that are used only while they are measured to be exact, and to save time.

Whether a graph is used depends on the clock, so it must not change one bit of the result.
"""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache

import torch
from torch import Tensor

from dtcore.devices.fast_paths import DIFFERS, warn

Work = Callable[[], object]

LEAST_SAVING = 0.2
"""The share of time that a replay must save. Splitting an update adds a tenth, and clocks vary."""
FEWEST_READINGS = 3
"""A GPU that is shared gives a slow reading now and then, so no single one decides."""


class Graphs:
    """Graphs that share memory, so work must leave its results in tensors that already exist."""

    def __init__(
        self, device: torch.device, state: Callable[[], Sequence[Tensor]], reset: Work
    ) -> None:
        """`state` returns those tensors, and `reset` cleans up after work that raised."""
        self.recorder = Recorder(device)
        self.state, self.reset = state, reset
        self.recorded: dict[Hashable, Work] = {}
        self.uses, self.replays = Counter[Hashable](), Counter[Hashable]()
        self.saving, self.price = 0.5, 3.0
        """First guesses of what a replay saves and a recording costs, in plain runs."""
        self.savings: list[float] = []
        self.given_up = False

    def pays(self, key: Hashable, ahead: float) -> bool:
        """Count a use of this key, and say whether to `run` it.

        `ahead` is the work that is still to come, as a multiple of what has been done. A key is
        recorded once its expected uses will repay the recording, and never at its first use, when
        cuDNN and the optimizer set themselves up.
        """
        repeats = self.uses[key] - 1  # One repeat may be luck, so it is not counted.
        self.uses[key] += 1
        repays = repeats * ahead * self.saving > self.price
        return not self.given_up and (repays or key in self.recorded)

    def run(self, key: Hashable, work: Work) -> None:
        """Do `work` by replaying its graph. Replays 1, 2, 4, 8 and so on are checked and timed."""
        self.replays[key] += 1
        if self.given_up:
            work()
        elif self.replays[key].bit_count() > 1:
            self.recorded[key]()
        else:
            self._check(key, work)

    def _check(self, key: Hashable, work: Work) -> None:
        """Do the work plainly and by replay. If the results differ, stop using graphs."""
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
            warn(f"A CUDA graph could not be used, so updates are slower: {fault}.")
        elif self.replays[key] > 1:  # The first replay also uploads the graph.
            self.savings.append(1 - replay / plain)
            self.saving = statistics.median(self.savings)
            if len(self.savings) >= FEWEST_READINGS and self.saving < LEAST_SAVING:
                self._give_up()

    def _copies(self) -> list[tuple[Tensor, Tensor]]:
        return [(tensor, tensor.clone()) for tensor in self.state()]

    def _record(self, key: Hashable, work: Work) -> None:
        self.recorded[key] = self.recorder.record(work)

    def _give_up(self) -> None:
        self.given_up = True
        self.recorded.clear()
        torch.cuda.empty_cache()


class Recorder:
    """Makes all the calls to CUDA, on a side stream because the main one cannot be recorded."""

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
    """A process has only one, because torch reserves freed memory for the stream that used it."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


def _same(actual: Tensor, expected: Tensor) -> bool:
    return bool(((actual == expected) | (actual.isnan() & expected.isnan())).all())


def _restore(copies: Sequence[tuple[Tensor, Tensor]]) -> None:
    for tensor, value in copies:
        tensor.copy_(value)
