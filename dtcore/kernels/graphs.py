"""CUDA graphs that check themselves against the work that they stand for."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache

import torch
from torch import Tensor

from dtcore.kernels.fast_paths import DIFFERS, agrees, length, warn, why_it_failed

Work = Callable[[], object]

OF_CHANGE, OF_SIZE = 0.05, 0.002
"""How far a replay may be off. A GPU adds gradients up in no fixed order."""


class Graphs:
    """Graphs that share memory, so work must leave its results in tensors that already exist."""

    def __init__(
        self, device: torch.device, state: Callable[[], Sequence[Tensor]], reset: Work
    ) -> None:
        """`state` gives those tensors, and `reset` clears up after work that raised."""
        self.recorder, self.state, self.reset = Recorder(device), state, reset
        self.recorded: dict[Hashable, Work] = {}
        self.uses: Counter[Hashable] = Counter()
        self.given_up = False

    def run(self, key: Hashable, work: Work) -> None:
        """Do `work`, or what was recorded for an equal key.

        The first time is not recorded, because that is when cuDNN and the optimizer set up.
        Replays number 1, 2, 4, 8 and so on are checked, which waits for the GPU.
        """
        before, self.uses[key] = self.uses[key], self.uses[key] + 1
        if self.given_up or not before:
            self.recorder.do(work)
        elif before.bit_count() > 1:
            self.recorded[key]()
        elif fault := self._checked(key, work):
            self.given_up = True
            self.recorded.clear()
            warn(f"A CUDA graph was given up, so updates are slower: {fault}.")

    def _checked(self, key: Hashable, work: Work) -> str:
        """Do it both ways. On a fault, leave what the plain way gave, and say what it was."""
        state = self.state()
        before = [each.clone() for each in state]
        self.recorder.do(work)
        expected = [each.clone() for each in state]
        _restore(state, before)
        try:
            if key not in self.recorded:
                self.recorded[key] = self.recorder.record(work)
            self.recorded[key]()
            if all(map(_agrees, state, expected, before)):
                return ""
            fault = DIFFERS
        except RuntimeError as error:
            fault = why_it_failed(error)
            self.reset()
        _restore(state, expected)
        return fault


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


def _agrees(found: Tensor, expected: Tensor, before: Tensor) -> bool:
    change = length(expected.double() - before.double())
    return agrees(found, expected, OF_CHANGE * change + OF_SIZE * length(expected))


def _restore(state: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for tensor, value in zip(state, values, strict=True):
        tensor.copy_(value)
