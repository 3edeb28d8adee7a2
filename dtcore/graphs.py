"""CUDA graphs. A small net's kernels take less time to run than to launch, unless replayed."""

from collections.abc import Callable, Hashable

import torch


class Graphs:
    """They share their memory, so work must leave its results in tensors that already exist."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self.pool = torch.cuda.graph_pool_handle()
        self.recorded: dict[Hashable, torch.cuda.CUDAGraph | None] = {}

    def run(self, key: Hashable, work: Callable[[], object]) -> None:
        """Do `work`, or what was recorded for an equal key.

        The first time is not recorded, because that is when cuDNN and the optimizer set up.
        """
        if (graph := self.recorded.get(key)) is None:
            main = torch.cuda.current_stream(self.device)
            self.stream.wait_stream(main)
            with torch.cuda.stream(self.stream):
                if key in self.recorded:
                    graph = self._record(work)
                else:
                    work()
            main.wait_stream(self.stream)
            self.recorded[key] = graph
        if graph is not None:
            graph.replay()

    def _record(self, work: Callable[[], object]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(self.pool, capture_error_mode="thread_local")
        try:
            work()
        finally:
            graph.capture_end()
        return graph
