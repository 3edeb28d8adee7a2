"""Starting, joining and leaving Ray.

Ray's defaults reach beyond this machine: it binds to the outside address, reports usage, and asks
cloud metadata servers where it is. Some of that is decided when Ray is imported, so nothing may
import Ray before `connected` has set the environment.
"""

import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

import dtcore
import dtsweep
from dtsweep.launch.addresses import LOOPBACK, Entrance, entrance
from dtsweep.launch.nodes import Cluster
from dtsweep.text.errors import UserError

START_ATTEMPTS = 3
_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new one prints a banner even when told to be quiet.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, it would ship the working folder.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # `Stop` listens instead.
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",  # A worker has nothing to clean up.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # Tune's own state is never read again.
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # Our searcher counts the free slots itself.
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}


def local_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def connected(address: str | None) -> Iterator[Cluster]:
    """An embedded Ray on loopback, or with `address` a running cluster that gets our code."""
    way_in = None if address is None else entrance(address)
    local = way_in is None or way_in.on_loopback
    _refuse_an_earlier_ray(local)
    os.environ.update(_ENVIRONMENT)
    if local:  # Without this, Ray replaces 127.0.0.1 with the outside address.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

    with ExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(prefix="dts-", dir=_short_temporary_folder()))
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        spared = set(psutil.Process().children(recursive=True))
        stack.callback(_shut_down, spared)
        options: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
        if way_in is None:
            _start(scratch, options, spared)
        else:
            if way_in.own_ip:
                stack.enter_context(_own_address(way_in.own_ip))
            _join(way_in, options)
        yield Cluster(embedded=address is None, scratch=scratch)


def start_node(ip: str, *options: str) -> None:
    """`ray start`, from this process, with no dashboard and with ports that are free."""
    os.environ.update(_ENVIRONMENT)
    from ray._private.node import Node as RayNode
    from ray.scripts.scripts import start

    ports = ("min-worker", "max-worker", "dashboard-agent-listen")
    options += (f"--node-ip-address={ip}", *(f"--{each}-port=0" for each in ports))
    with mock.patch.object(RayNode, "start_api_server"), _own_address(ip):
        start.main(options, standalone_mode=False)


def _own_address(ip: str) -> AbstractContextManager[object]:
    """Ray would look for a route to the internet, even when it is told its address."""
    return mock.patch("ray._private.services.node_ip_address_from_perspective", return_value=ip)


def _short_temporary_folder() -> str:
    """A socket's path stops at 107 bytes, and Ray adds over 80 to this one. It must be ASCII."""
    usual = tempfile.gettempdir()
    return usual if re.fullmatch(r"[\w/.-]{1,19}", usual, re.ASCII) else "/tmp"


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
    kill(started)


def kill(processes: Collection[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=1)


def _start(scratch: Path, options: dict[str, Any], spared: set[psutil.Process]) -> None:
    import ray

    options = options | {
        "address": "local",
        "include_dashboard": False,
        "_node_ip_address": LOOPBACK,
        # Ray heeds a container's limit, but not the affinity by which a batch queue sets one.
        "num_cpus": local_cpus() if local_cpus() != os.cpu_count() else None,
        "_system_config": {
            "worker_niceness": 0,  # At 15, any other busy program starves them.
            # Tune gives its workers an environment of their own, so it could use none of these.
            "enable_worker_prestart": False,
            "prestart_worker_first_driver": False,
        },
        "_temp_dir": str(scratch),
    }
    for attempts_left in reversed(range(START_ATTEMPTS)):
        try:
            with _only_what_tune_needs():
                ray.init(**options)
            return
        except Exception as error:  # On a busy machine, Ray gives up waiting for its own parts.
            _shut_down(spared)
            if not attempts_left:
                raise OSError(f"Ray did not start: {str(error).rstrip('.')}") from error


@contextmanager
def _only_what_tune_needs() -> Iterator[None]:
    """Leave out the processes for which `ray.init` has no switch. Each takes a second to start.

    Even with the dashboard off, its server would start, and ask cloud servers for metadata. The
    monitors serve an autoscaler and the driver's terminal. The agent is told that it lacks the
    dashboard's libraries, so that it loads none of them.
    """
    unwanted = ("start_api_server", "start_monitor", "start_log_monitor")
    with (
        mock.patch.multiple("ray._private.node.Node", **dict.fromkeys(unwanted, mock.DEFAULT)),
        mock.patch("ray._private.utils.get_dashboard_dependency_error", return_value=ImportError()),
    ):
        yield


def _join(way_in: Entrance, options: dict[str, Any]) -> None:
    import ray

    packages = [str(Path(package.__file__ or "").parent) for package in (dtcore, dtsweep)]
    try:
        options = options | ({"_node_ip_address": way_in.own_ip} if way_in.own_ip else {})
        ray.init(address=way_in.head, runtime_env={"py_modules": packages}, **options)
    except Exception as error:  # Ray has no one class for a refusal, a version or a token.
        cause = " ".join(str(error).split())
        if way_in.own_ip is None:
            cause += " Run dtsweep on one of its nodes, or with `ray job submit`."
        raise UserError(f"--address: cannot join the cluster at {way_in.head}. {cause}") from None
