"""A running cluster's nodes: how many trials they hold, and whether they can run ours."""

import logging
import math
import re
import socket
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from dtsweep.launch import ray_internals
from dtsweep.launch.provenance import library_versions, version_warnings
from dtsweep.store.sweep_records import Resources
from dtsweep.text.errors import UserError, unusable_gpu

ANSWER_SECONDS = 300
_APPLE_GPU = re.compile(r"accelerator_type:M\d(\D.*)?")
"""This matches M2 and M3-Max, but neither NVIDIA's M60 nor AMD's MI300."""

Answer = TypeVar("Answer")
log = logging.getLogger(__name__)


class Demand(NamedTuple):
    """The CPUs and GPUs that one trial takes."""

    cpu: float
    gpu: float


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    cpus: float
    gpus: float
    is_head: bool = False

    @classmethod
    def from_resources(cls, resources: Mapping[str, float], node_id: str, name: str) -> Self:
        """Leave out a Mac's GPU, which Ray counts but dtsweep does not train on."""
        is_this_mac = sys.platform == "darwin" and name.partition("/")[0] == socket.gethostname()
        is_mac = is_this_mac or any(map(_APPLE_GPU.fullmatch, resources))
        gpus = 0 if is_mac else resources.get("GPU", 0)
        return cls(node_id, name, resources.get("CPU", 0), gpus, ray_internals.HEAD in resources)

    def slots(self, demand: Demand) -> int:
        """Return how many such trials fit at once. A trial's share cannot span two GPUs."""
        by_cpu = math.floor(self.cpus / demand.cpu + 1e-9)
        if not demand.gpu:
            return by_cpu
        if demand.gpu > 1:
            return min(by_cpu, int(self.gpus // demand.gpu))
        return min(by_cpu, int(self.gpus) * math.floor(1 / demand.gpu + 1e-9))


@dataclass(frozen=True)
class Cluster:
    embedded: bool
    """Whether this process started Ray, and did not join a running cluster."""
    scratch: Path
    """The folder for Ray's files, which is deleted at the end."""

    def nodes(self) -> list[Node]:
        import ray

        nodes = []
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            if node["Alive"]:
                name = node_name(node["NodeManagerHostname"], node["NodeID"], self.embedded)
                nodes.append(Node.from_resources(node["Resources"], node["NodeID"], name))
        return nodes

    @cached_property
    def can_grow(self) -> bool:
        """Whether there is an autoscaler. Ray does not tell which nodes it may add."""
        heads = [] if self.embedded else [node for node in self.nodes() if node.is_head]
        return True in self.call_on(heads, ray_internals.has_autoscaler).values()

    def all_gpus_are_free(self) -> bool:
        import ray

        free, total = ray.available_resources(), ray.cluster_resources()
        return self.embedded or bool(free.get("GPU") == total.get("GPU"))

    def demand(self, resources: Resources) -> Demand:
        """Resolve `gpu: auto`, which is a whole GPU for each worker if the cluster has any."""
        if resources.gpu != "auto":
            return Demand(resources.cpus, resources.gpu)
        has_gpus = any(node.gpus for node in self.nodes())
        if not has_gpus and self.can_grow:
            log.warning(
                "The cluster has no GPU just now, so trials run on CPUs. "
                "To have it add nodes with GPUs, use `--set resources.gpu=1`."
            )
        return Demand(resources.cpus, resources.processes if has_gpus else 0)

    def check(self, demands: Collection[Demand]) -> None:
        """Refuse trials that fit on no node, and check the libraries and GPUs of the nodes."""
        nodes = self.nodes()
        for demand in demands:
            if not any(node.slots(demand) for node in nodes) and not self.can_grow:
                sizes = dict.fromkeys(f"cpu: {node.cpus:g}, gpu: {node.gpus:g}" for node in nodes)
                less = f"gpu={min(demand.gpu, max(node.gpus for node in nodes)):g}"
                if all(node.cpus < demand.cpu for node in nodes) and demand.gpu <= 1:
                    less = "cpu=1"
                raise UserError(
                    f"resources: no node has cpu: {demand.cpu:g}, gpu: {demand.gpu:g} for a trial. "
                    f"Nodes have {'; '.join(sizes)}. "
                    f"Ask for less, as with `--set resources.{less}`."
                )
        joined = [node for node in nodes if any(map(node.slots, demands)) and not self.embedded]
        for node, versions in self.call_on(joined, library_versions).items():
            if isinstance(versions, UserError):
                raise versions
            for warning in version_warnings(node.name, versions, library_versions()):
                log.warning(warning)
        gpu_demands = [demand for demand in demands if demand.gpu]
        gpu_nodes = [node for node in nodes if any(map(node.slots, gpu_demands))]
        for node, cause in self.call_on(gpu_nodes, _why_gpu_is_unusable).items():
            if cause:
                raise cause if isinstance(cause, UserError) else unusable_gpu(node.name, cause)

    def call_on(
        self, nodes: Iterable[Node], function: Callable[[], Answer]
    ) -> dict[Node, Answer | UserError]:
        """Call the function on all these nodes at once, even on those that have no free slot."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

        # Ray takes only a plain function. max_calls ends its process, which frees GPU memory.
        task = ray.remote(max_calls=1)(lambda: function())
        calls = {
            node: task.options(num_cpus=0, scheduling_strategy=OnNode(node.id, soft=False)).remote()
            for node in nodes
        }
        answers: dict[Node, Answer | UserError] = {}
        for node, call in calls.items():
            try:
                answers[node] = ray.get(call, timeout=ANSWER_SECONDS)
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                advice = "Install the driver's versions of Python and of dtsweep's libraries there."
                answers[node] = UserError(f"{node.name} cannot run dtsweep ({cause}). {advice}")
        return answers


def _why_gpu_is_unusable() -> str:
    """Try each of the node's GPUs. Workers avoid one that another program has filled."""
    import torch  # Only on the node.

    from dtcore.devices.cuda import is_full, why_gpu_is_unusable

    free = (index for index in range(torch.cuda.device_count() or 1) if not is_full(index))
    return next(filter(None, map(why_gpu_is_unusable, free)), "")


def node_name(hostname: str, node_id: str, embedded: bool) -> str:
    """In a cluster, add the start of the node's id, because one host may run several nodes."""
    return hostname if embedded else f"{hostname}/{node_id[:6]}"
