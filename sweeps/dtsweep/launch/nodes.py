"""A running cluster's nodes: what they hold, what they have installed, and what more may come."""

import logging
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from dtsweep.launch.addresses import autoscaler_runs_here
from dtsweep.launch.provenance import library_versions, other_versions
from dtsweep.store.records import Resources
from dtsweep.text.errors import UserError, unusable_gpu

ANSWER_SECONDS = 300
_APPLE_GPU = re.compile(r"accelerator_type:M\d(\D.*)?")
"""As M2 or M3-Max. NVIDIA's M60 and AMD's MI300 are not."""

Answer = TypeVar("Answer")
log = logging.getLogger(__name__)


class Shape(NamedTuple):
    """What one trial takes."""

    cpu: float
    gpu: float

    @property
    def bundle(self) -> dict[str, float]:
        return {"CPU": self.cpu, "GPU": self.gpu}


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    cpus: float
    gpus: float

    @classmethod
    def having(cls, resources: Mapping[str, float], node_id: str, name: str) -> "Node":
        """Ray counts a Mac's GPU, on which nothing here trains."""
        gpus = 0 if any(map(_APPLE_GPU.fullmatch, resources)) else resources.get("GPU", 0)
        return cls(node_id, name, resources.get("CPU", 0), gpus)

    def slots(self, shape: Shape) -> int:
        """How many such trials it holds. A share of a GPU cannot be spread over two."""
        by_cpu = math.floor(self.cpus / shape.cpu + 1e-9)
        if not shape.gpu:
            return by_cpu
        return min(by_cpu, int(self.gpus) * math.floor(1 / shape.gpu + 1e-9))


@dataclass(frozen=True)
class Cluster:
    embedded: bool
    scratch: Path
    """For Ray's own files, which are deleted at the end."""

    def nodes(self) -> list[Node]:
        import ray

        return [
            Node.having(
                node["Resources"],
                node["NodeID"],
                node_name(node["NodeManagerHostname"], node["NodeID"], self.embedded),
            )
            for node in ray.nodes()  # type: ignore[no-untyped-call]
            if node["Alive"]
        ]

    def can_grow(self) -> bool:
        """Whether it has an autoscaler. Ray does not tell what kinds of node that may add."""
        from ray.autoscaler.v2.sdk import get_cluster_resource_state
        from ray.experimental.internal_kv import internal_kv_get_gcs_client

        if self.embedded:
            return False
        state = get_cluster_resource_state(internal_kv_get_gcs_client())  # type: ignore[no-untyped-call]
        return any(node.instance_id for node in state.node_states) or autoscaler_runs_here()

    def ask_for(self, shapes: Sequence[Shape]) -> None:
        """Have an autoscaler keep room for these, in place of what it was last asked for."""
        from ray.autoscaler.sdk import request_resources

        request_resources(bundles=[{k: v for k, v in s.bundle.items() if v} for s in shapes])

    def concrete(self, resources: Resources) -> Shape:
        """`auto` is a whole GPU where the cluster has any."""
        if resources.gpu != "auto":
            return Shape(resources.cpu, resources.gpu)
        gpu = any(node.gpus for node in self.nodes())
        if not gpu and self.can_grow():
            log.warning(
                "The cluster has no GPU just now, so trials run on CPUs. "
                "To have it add nodes with GPUs, use `--set resources.gpu=1`."
            )
        return Shape(resources.cpu, float(gpu))

    def check(self, shapes: Sequence[Shape]) -> None:
        """Refuse trials that would wait for ever, and name the nodes that have other libraries."""
        nodes = self.nodes()
        for shape in shapes:
            if not any(node.slots(shape) for node in nodes) and not self.can_grow():
                sizes = dict.fromkeys(f"cpu: {n.cpus:g}, gpu: {n.gpus:g}" for n in nodes)
                lacking = "cpu=1" if all(node.cpus < shape.cpu for node in nodes) else "gpu=0"
                raise UserError(
                    f"resources: no node has cpu: {shape.cpu:g}, gpu: {shape.gpu:g} for a trial. "
                    f"Nodes have {'; '.join(sizes)}. "
                    f"Ask for less, as with `--set resources.{lacking}`."
                )
        hosts = [node for node in nodes if any(map(node.slots, shapes)) and not self.embedded]
        for node, versions in self.on_each(hosts, library_versions).items():
            if isinstance(versions, UserError):
                raise versions
            for warning in other_versions(node.name, versions, library_versions()):
                log.warning(warning)
        carded = [
            node for node in nodes if any(shape.gpu and node.slots(shape) for shape in shapes)
        ]
        for node, trouble in self.on_each(carded, _gpu_trouble).items():
            if trouble:
                raise (
                    trouble if isinstance(trouble, UserError) else unusable_gpu(node.name, trouble)
                )

    def has_cards_to_itself(self) -> bool:
        import ray

        free, whole = ray.available_resources(), ray.cluster_resources()
        return self.embedded or bool(free.get("GPU") == whole.get("GPU"))

    def on_each(
        self, nodes: Iterable[Node], function: Callable[[], Answer]
    ) -> dict[Node, Answer | UserError]:
        """Call the function on all of these at once, without waiting for them to have room."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

        # Ray takes only a plain function. Its process ends, and so leaves nothing on a card.
        task = ray.remote(max_calls=1)(lambda: function())
        asked = {
            node: task.options(num_cpus=0, scheduling_strategy=OnNode(node.id, False)).remote()
            for node in nodes
        }

        def answer(node: Node) -> Answer | UserError:
            try:
                return ray.get(asked[node], timeout=ANSWER_SECONDS)
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                advice = "Install the driver's versions of Python and of dtsweep's libraries there."
                return UserError(f"{node.name} cannot run dtsweep ({cause}). {advice}")

        return {node: answer(node) for node in asked}


def _gpu_trouble() -> str:
    from dtcore.devices.cuda import why_gpu_is_unusable  # It loads torch, on the node.

    return why_gpu_is_unusable()


def node_name(hostname: str, node_id: str, embedded: bool) -> str:
    """One host may hold several nodes of a cluster."""
    return hostname if embedded else f"{hostname}/{node_id[:6]}"
