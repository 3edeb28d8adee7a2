"""A stand-in for CUDA's graphs: it records torch's operations on the CPU, and replays them."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def is_recording():
    return torch._C._len_torch_dispatch_stack() > 0


class TapeRecorder:
    def __init__(self, device):
        self.replays = 0

    def do(self, work):
        work()

    def record(self, work):
        with _Tape() as tape:
            work()

        def replay():
            self.replays += 1
            with torch.no_grad():
                for operation, args, kwargs, outputs in tape.operations:
                    for old, new in zip(outputs, _tensors(operation(*args, **kwargs)), strict=True):
                        if old.data_ptr() != new.data_ptr():
                            old.copy_(new)

        return replay


class _Tape(TorchDispatchMode):
    """Like a graph, it keeps addresses and Python's numbers, changes nothing, and cannot wait."""

    def __init__(self):
        super().__init__()
        self.operations, self._before = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("operation not permitted when stream is capturing")
        if operation._schema.is_mutable:
            self._before += [(each, each.clone()) for each in _tensors((args, kwargs))]
        result = operation(*args, **(kwargs or {}))
        self.operations.append((operation, args, kwargs or {}, _tensors(result)))
        return result

    def __exit__(self, *error):
        super().__exit__(*error)
        for tensor, value in reversed(self._before):
            if 0 not in tensor.stride():
                tensor.data.copy_(value.detach())


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]
