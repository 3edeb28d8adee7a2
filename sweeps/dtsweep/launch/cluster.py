"""Starting, joining and leaving Ray.

Nothing may import Ray before `connected` has set the environment that keeps it on this machine.
"""

import logging
import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

import dtcore
import dtsweep
from dtsweep.launch import ray_internals
from dtsweep.launch.addresses import LOOPBACK, ClusterAddress, find_cluster
from dtsweep.launch.nodes import Cluster
from dtsweep.launch.provenance import mismatch_advice
from dtsweep.text.errors import UserError

START_ATTEMPTS = 3
_QUIET = {"logging_level": logging.CRITICAL, "log_to_driver": False}


def local_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def connected(address: str | None) -> Iterator[Cluster]:
    """Start an embedded Ray on loopback, or join the cluster at `address` and send it our code."""
    target = None if address is None else find_cluster(address)
    loopback = target is None or target.on_loopback
    _check_earlier_import(loopback)
    ray_internals.set_environment(loopback=loopback)
    if target is None:  # Without a token, any user of this machine could run code as this one.
        os.environ.setdefault("RAY_AUTH_MODE", "token")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(scratch_folder(_short_temporary_folder())))
        earlier_children = child_processes()
        stack.callback(_shut_down, earlier_children)
        if target is None:
            _start(scratch, earlier_children)
        else:
            if target.node_ip:
                stack.enter_context(ray_internals.fixed_node_ip(target.node_ip))
            _join(target)
        yield Cluster(embedded=address is None, scratch=scratch)


def scratch_folder(parent: str) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="dts-", dir=parent, ignore_cleanup_errors=True)


def _short_temporary_folder() -> str:
    """A socket's path must be ASCII and at most 107 bytes long, and Ray adds over 80 to this."""
    default = tempfile.gettempdir()
    return default if re.fullmatch(r"[\w/.-]{1,19}", default, re.ASCII) else "/tmp"


def _check_earlier_import(loopback: bool) -> None:
    """A script or a user's class may have imported Ray before we could set its environment."""
    if not (ray := sys.modules.get("ray")):
        return
    if ray.is_initialized():
        raise UserError("Ray is already running in this process. Call ray.shutdown() first.")
    if loopback and ray_internals.would_leave_loopback():
        raise UserError(
            "Ray was imported before dtsweep could keep it on this machine. "
            "Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it."
        )


def _start(scratch: Path, earlier_children: set[psutil.Process]) -> None:
    # Ray respects a container's CPU limit, but not the affinity by which a batch queue sets one.
    cpus = local_cpus() if local_cpus() != os.cpu_count() else None
    for attempt in range(1, START_ATTEMPTS + 1):
        try:
            ray_internals.start_embedded(LOOPBACK, scratch, num_cpus=cpus, **_QUIET)
            return
        except Exception as error:  # On a busy machine, Ray gives up waiting for its processes.
            _shut_down(earlier_children)
            if attempt == START_ATTEMPTS:
                raise OSError(f"Ray did not start: {str(error).rstrip('.')}") from error


def _join(target: ClusterAddress) -> None:
    code = [package.__path__[0] for package in (dtcore, dtsweep)]
    environment = {"py_modules": code, "env_vars": ray_internals.WORKER_ENVIRONMENT}
    try:
        ray_internals.join(target.head, target.node_ip, runtime_env=environment, **_QUIET)
    except Exception as error:  # A refusal, a wrong version and a wrong token share no class.
        cause = " ".join(str(error).split())
        if advice := mismatch_advice(cause):
            cause = advice
        elif target.node_ip is None:
            cause += " Run dtsweep on one of its nodes, or with `ray job submit`."
        raise UserError(f"--address: cannot join the cluster at {target.head}. {cause}") from None


def _shut_down(earlier_children: set[psutil.Process]) -> None:
    """Leave Ray and kill its processes, since a busy worker may outlive `shutdown` by seconds."""
    import ray

    started_by_ray = child_processes() - earlier_children
    ray.shutdown()
    kill(started_by_ray)


def child_processes() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def kill(processes: Collection[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=1)
