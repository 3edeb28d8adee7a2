"""CUDA's graphs, as a tape of operations. It keeps addresses and Python's numbers, as they do."""

import torch

from tests.pretend_gpu.tensors import gpu, leaves


class Graph:
    replays = 0

    def __init__(self):
        self.operations, self._before = [], []

    def capture_begin(self, pool=None, capture_error_mode=None):
        gpu.tape = self

    def before_change(self, tensors):
        self._before += [(tensor, tensor.clone()) for tensor in tensors if 0 not in tensor.stride()]

    def add(self, *operation):
        self.operations.append(operation)

    def capture_end(self):
        """Recording changes nothing."""
        gpu.tape = None
        while self._before:
            tensor, value = self._before.pop()
            tensor.copy_(value)

    @torch.no_grad()
    def replay(self):
        Graph.replays += 1
        for operation, args, kwargs, outputs in self.operations:
            for old, new in zip(outputs, leaves(operation(*args, **kwargs)), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)
