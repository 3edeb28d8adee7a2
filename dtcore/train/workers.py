"""The processes that train one run together, on one machine, through `torch.distributed`.

Each has the whole net and makes every batch, but computes the gradient of its own rows alone. The
gradients are added up, so all the processes take the same step and keep the same weights.
"""

import os
import socket
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, distributed

Key = TypeVar("Key", bound=Hashable)

PATIENCE = timedelta(days=1)
"""How long a worker waits for another. Whoever starts them must notice if one of them dies."""


@dataclass(frozen=True)
class Workers:
    """This process's place among the workers. By default it is the only one."""

    rank: int = 0
    count: int = 1

    @classmethod
    def join(cls, rank: int, count: int, file: Path, device: torch.device) -> Self:
        """Meet the other workers through a file, and talk to them over loopback alone."""
        loopback = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
        os.environ.update(NCCL_RAS_ENABLE="0")  # It would listen on a fixed port.
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo",
            store=distributed.FileStore(str(file), count),  # type: ignore[attr-defined]
            rank=rank,
            world_size=count,
            timeout=PATIENCE,
        )
        return cls(rank, count)

    def add_up(self, tensors: Mapping[Key, Tensor], device: torch.device) -> dict[Key, Tensor]:
        """Sum each tensor over the workers that have it. Every worker must call this in turn."""
        if self.count == 1:
            return dict(tensors)
        # The workers first tell each other what they have. Sparse tensors are small, and go along.
        layout = {key: (t.shape, t.dtype) for key, t in tensors.items() if not t.is_sparse}
        sparse = {key: tensor.cpu() for key, tensor in tensors.items() if tensor.is_sparse}
        of_workers: list[Any] = [None] * self.count
        distributed.all_gather_object(of_workers, (layout, sparse))

        sums: dict[Key, Tensor] = {}
        shapes_by_type: dict[torch.dtype, dict[Key, torch.Size]] = defaultdict(dict)
        for layout, sparse in of_workers:
            for key, (shape, dtype) in layout.items():
                shapes_by_type[dtype][key] = shape
            for key, tensor in sparse.items():
                sums[key] = sums[key] + tensor.to(device) if key in sums else tensor.to(device)

        for dtype, shapes in shapes_by_type.items():
            own = [
                tensors[key] if key in tensors else torch.zeros(shape, dtype=dtype, device=device)
                for key, shape in shapes.items()
            ]
            flat = torch.cat([tensor.to(device).flatten() for tensor in own])
            distributed.all_reduce(flat)
            pieces = flat.split([shape.numel() for shape in shapes.values()])  # type: ignore[no-untyped-call]
            sums |= {key: p.view(shapes[key]) for key, p in zip(shapes, pieces, strict=True)}
        return sums


ALONE = Workers()
