"""Starting or joining Ray, and asking its nodes what they have and can see.

Ray's defaults reach beyond this machine: it binds to the outside address, reports usage, and asks
cloud metadata servers where it is. Some of that is decided when Ray is imported, so nothing may
import Ray before `connected` has set the environment.
"""

import ipaddress
import logging
import math
import os
import re
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

import dtcore
import dtsweep
from dtsweep.errors import UserError
from dtsweep.store.records import Resources
from dtsweep.words import counted

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10
LOOK_SECONDS = 120
START_ATTEMPTS = 3
_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new one prints a banner even when told to be quiet.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # `Stop` listens instead.
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",  # A trial may be killed at any moment and lose one epoch.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # Tune's own state is never read again.
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # Our searcher counts the free slots itself.
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    cpus: float
    gpus: float

    def slots(self, cpu: float, gpu: float) -> int:
        """How many such trials it holds. A share of a GPU cannot be spread over two."""
        by_cpu = math.floor(self.cpus / cpu + 1e-9)
        return min(by_cpu, int(self.gpus) * math.floor(1 / gpu + 1e-9)) if gpu else by_cpu


@dataclass(frozen=True)
class Cluster:
    embedded: bool
    scratch: Path
    """For Ray's own files, which are deleted at the end."""

    def nodes(self) -> list[Node]:
        import ray

        return [
            Node(
                id=node["NodeID"],
                name=node_name(node["NodeManagerHostname"], node["NodeID"], self.embedded),
                cpus=node["Resources"].get("CPU", 0),
                gpus=node["Resources"].get("GPU", 0),
            )
            for node in ray.nodes()  # type: ignore[no-untyped-call]
            if node["Alive"]
        ]

    def concrete(self, resources: Resources) -> tuple[float, float]:
        """CPUs and GPUs. `auto` is a whole GPU where the cluster has any."""
        if resources.gpu == "auto":
            return resources.cpu, float(any(node.gpus for node in self.nodes()))
        return resources.cpu, resources.gpu

    def check(
        self, shapes: Sequence[tuple[float, float]], store: Path, data: Path, files: list[Path]
    ) -> None:
        """Refuse trials that would wait for ever, or whose results would stay on their node."""
        nodes = self.nodes()
        for cpu, gpu in shapes:
            if not any(node.slots(cpu, gpu) for node in nodes):
                sizes = dict.fromkeys(f"cpu: {n.cpus:g}, gpu: {n.gpus:g}" for n in nodes)
                lacking = "cpu=1" if all(node.cpus < cpu for node in nodes) else "gpu=0"
                raise UserError(
                    f"resources: no node has cpu: {cpu:g}, gpu: {gpu:g} for a trial. Nodes have "
                    f"{'; '.join(sizes)}. Ask for less, as with `--set resources.{lacking}`."
                )
        if self.embedded:
            return
        hosts = [node for node in nodes if any(node.slots(*shape) for shape in shapes)]
        # A folder of the same name on another disk is not the same folder, so leave a mark in it.
        with _marked(store) as in_store, _marked(data) as in_data:
            wanted = {file: (f"the data set in {file.parent}", "--data") for file in files} | {
                in_data: (f"the data folder {data}", "--data"),
                in_store: (f"the store {store}", "--results"),
            }
            unseen = _unseen_by(hosts, list(wanted))
        refusals = [
            f"{counted(len(blind), 'node')} ({', '.join(blind[:5])}) cannot see {what}. "
            f"Give {flag} a folder that every node mounts at the same path."
            for path, (what, flag) in wanted.items()
            if (blind := [node.name for node in hosts if path in unseen[node]])
        ]
        if refusals:
            raise UserError(*refusals)


@contextmanager
def _marked(folder: Path) -> Iterator[Path]:
    """A new file in the folder. In one that is read-only, the folder itself must do."""
    if not os.access(folder, os.W_OK):
        yield folder
        return
    with tempfile.NamedTemporaryFile(prefix=".shared-", dir=folder) as mark:
        yield Path(mark.name)


def _unseen_by(nodes: list[Node], paths: list[Path]) -> dict[Node, list[Path]]:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

    look = ray.remote(_unseen)
    asked = [
        look.options(num_cpus=0, scheduling_strategy=OnNode(node.id, soft=False)).remote(paths)
        for node in nodes
    ]
    try:
        return dict(zip(nodes, ray.get(asked, timeout=LOOK_SECONDS), strict=True))
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise UserError(
            f"A node cannot run dtsweep ({cause}). Install its libraries there."
        ) from None


def node_name(hostname: str, node_id: str, embedded: bool) -> str:
    """One host may hold several nodes of a cluster."""
    return hostname if embedded else f"{hostname}/{node_id[:6]}"


def local_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def connected(address: str | None) -> Iterator[Cluster]:
    """An embedded Ray on loopback, or with `address` a running cluster that gets our code."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    local = address is None or (address != "auto" and _is_loopback(_reachable_host(address)))
    _refuse_an_earlier_ray(local)
    os.environ.update(_ENVIRONMENT)
    if local:  # Without this, Ray replaces 127.0.0.1 with the outside address.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

    with ExitStack() as stack:
        # A socket's path stops at 107 bytes, and Ray adds about 70 to this one. It must be ASCII.
        usual = tempfile.gettempdir()
        parent = usual if re.fullmatch(r"[\w/.-]{1,19}", usual, re.ASCII) else "/tmp"
        scratch = Path(tempfile.mkdtemp(prefix="dts-", dir=parent))
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        spared = set(psutil.Process().children(recursive=True))
        stack.callback(_shut_down, spared)
        options: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
        if local:
            options["_node_ip_address"] = LOOPBACK
        if address is None:
            _start(scratch, options, spared)
        else:
            _join(address, options)
        yield Cluster(embedded=address is None, scratch=scratch)


def _refuse_an_earlier_ray(local: bool) -> None:
    """A script or a user's class may have imported it, too early for our environment."""
    if not (ray := sys.modules.get("ray")):
        return
    if ray.is_initialized():
        raise UserError("Ray is already running in this process. Call ray.shutdown() first.")
    if local and ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise UserError(
            "Ray was imported before dtsweep could keep it on this machine. "
            "Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it."
        )


def _shut_down(spared: set[psutil.Process]) -> None:
    """Ray returns before its workers have ended, and a busy one may take seconds to notice."""
    import ray

    started = set(psutil.Process().children(recursive=True)) - spared
    ray.shutdown()
    for process in started:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(started, timeout=1)


def _start(scratch: Path, options: dict[str, Any], spared: set[psutil.Process]) -> None:
    import ray
    from ray._private.node import Node as RayNode

    options = options | {
        "address": "local",
        "include_dashboard": False,
        # Ray heeds a container's limit, but not the affinity by which a batch queue sets one.
        "num_cpus": local_cpus() if local_cpus() != os.cpu_count() else None,
        "object_store_memory": 100_000_000,
        "_system_config": {"worker_niceness": 0},  # At 15, any other busy program starves them.
        "_temp_dir": str(scratch),
    }
    for attempts_left in reversed(range(START_ATTEMPTS)):
        try:
            # Even with the dashboard off, this private method starts what asks for metadata.
            with mock.patch.object(RayNode, "start_api_server"):
                ray.init(**options)
            return
        except Exception as error:  # On a busy machine, Ray gives up waiting for its own parts.
            _shut_down(spared)
            if not attempts_left:
                raise OSError(f"Ray did not start: {str(error).rstrip('.')}") from error


def _join(address: str, options: dict[str, Any]) -> None:
    import ray

    packages = [str(Path(package.__file__ or "").parent) for package in (dtcore, dtsweep)]
    try:
        ray.init(address=address, runtime_env={"py_modules": packages}, **options)
    except Exception as error:  # Ray has no one class for a refusal, a version or a token.
        cause = " ".join(str(error).split())
        raise UserError(f"--address {address}: cannot join the cluster. {cause}") from None


def _reachable_host(address: str) -> str:
    """Ray itself would retry a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65535:
        raise UserError(f"--address {address}: use HOST:PORT of the head node, or auto.")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS) as connection:
            return str(connection.getpeername()[0])
    except OSError as error:
        raise UserError(f"--address {address}: no Ray answers ({error}). Is it started?") from None


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback


def _unseen(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not path.exists()]
