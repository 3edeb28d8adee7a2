"""All that dtsweep uses of Ray beyond its public API. Check each item when Ray is upgraded.

Most of it keeps Ray on this machine. By default, Ray listens on the outside address, reports usage,
and asks cloud metadata servers where it runs. Ray reads some of its switches as it is imported, so
this module imports it only inside functions.
"""

import json
import os
import traceback
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

HEAD = "node:__internal_head__"
"""The resource that marks the head node."""
WORKER_ENVIRONMENT = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
"""Up to Ray 2.54, a task that asks for no GPU otherwise sees none, and so cannot check them."""
_ENVIRONMENT = WORKER_ENVIRONMENT | {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even with verbose=0.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would upload the working folder.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # A report would have nowhere to go.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # Results go to our store.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # `Stop` handles signals.
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",  # A worker has nothing to clean up.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # Tune's saved state is never read.
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # The dispatcher counts the free slots.
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",  # The driver prints failures.
}
SMALLEST_OBJECT_STORE, OBJECT_STORE_SHARE = 80 * 2**20, 0.3
_NORMAL_PRIORITY = {"worker_niceness": 0}
"""At Ray's default niceness of 15, any other busy program starves the workers."""
HEAD_OPTIONS = ("--no-monitor", f"--system-config={json.dumps(_NORMAL_PRIORITY)}")
"""Hidden options of `ray start --head`. The monitor only serves an autoscaler."""


def set_environment(*, loopback: bool) -> None:
    """Set Ray's switches. This must happen before Ray is imported."""
    os.environ.update(_ENVIRONMENT)
    # Slurm names AMD's GPUs in ROCR's variable, and Ray then demands HIP's, which counts in those.
    if amd_gpus := os.environ.get("ROCR_VISIBLE_DEVICES"):
        numbers = map(str, range(len(amd_gpus.split(","))))
        os.environ.setdefault("HIP_VISIBLE_DEVICES", ",".join(numbers))
    if loopback:  # Otherwise Ray replaces 127.0.0.1 with the outside address, on Linux too.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


def would_leave_loopback() -> bool:
    """Return whether Ray was imported without that last switch, which it keeps in a constant."""
    from ray._private import ray_constants

    return bool(ray_constants.ENABLE_RAY_CLUSTER)


def override_resources(resources: Mapping[str, int]) -> None:
    """Set the resources of a Ray that a child process starts, by a variable of the autoscaler's."""
    os.environ["RAY_OVERRIDE_RESOURCES"] = json.dumps(resources)


def limit_memory(allowed_bytes: int) -> None:
    """Size a child's Ray for a job's share of a node. It would go by the whole node's memory."""
    os.environ["RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES"] = str(
        max(SMALLEST_OBJECT_STORE, int(allowed_bytes * OBJECT_STORE_SHARE))
    )
    os.environ["RAY_memory_monitor_refresh_ms"] = "0"  # noqa: SIM112  # Other jobs' use is not ours.


def start_embedded(ip: str, scratch: Path, **options: Any) -> None:
    """Start a Ray that listens only on `ip`, keeps its files in `scratch`, and runs only Tune.

    `ray.init` has no switch for the processes that are left out, and each takes a second to start.
    The two monitors serve an autoscaler and the driver's terminal. The agent is told that the
    dashboard's libraries are missing, so that it loads none of them.
    """
    import ray

    # Tune gives its workers their own environment, so it could not use prestarted ones.
    no_prestart = {"enable_worker_prestart": False, "prestart_worker_first_driver": False}
    with (
        _without_dashboard_server(),
        mock.patch("ray._private.node.Node.start_monitor"),
        mock.patch("ray._private.node.Node.start_log_monitor"),
        mock.patch("ray._private.utils.get_dashboard_dependency_error", return_value=ImportError()),
    ):
        ray.init(
            address="local",
            include_dashboard=False,
            _node_ip_address=ip,
            _system_config=_NORMAL_PRIORITY | no_prestart,
            _temp_dir=str(scratch),
            **options,
        )


def join(head: str, node_ip: str | None, **options: Any) -> None:
    """Join a cluster through this machine's node. Ray guesses its address unless it is given."""
    import ray

    if node_ip:
        options["_node_ip_address"] = node_ip
    ray.init(address=head, **options)


def start_node(ip: str, *options: str) -> None:
    """Run the command `ray start` in this process, so that our patches apply to it."""
    set_environment(loopback=False)
    from ray.scripts.scripts import start

    with _without_dashboard_server(), fixed_node_ip(ip):
        start.main([*options, f"--node-ip-address={ip}"], standalone_mode=False)


def fixed_node_ip(ip: str) -> AbstractContextManager[object]:
    """Stop Ray from looking for a route to the internet, as it does even when given its address."""
    return mock.patch("ray._private.services.node_ip_address_from_perspective", return_value=ip)


def _without_dashboard_server() -> AbstractContextManager[object]:
    """Even with the dashboard off, its server would start and query cloud metadata servers."""
    return mock.patch("ray._private.node.Node.start_api_server")


def running_nodes() -> Iterator[tuple[str, str]]:
    """Yield each node's head (HOST:PORT) and IP address, from its raylet's command line."""
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error, KeyError):
            if process.info["name"] == "raylet":
                flags = dict(word.partition("=")[::2] for word in process.cmdline())
                yield flags["--gcs-address"], flags["--node_ip_address"]


def has_autoscaler() -> bool:
    """On the head, return whether the cluster can add nodes, which no public call tells.

    A `monitor.py` without a config only watches. Under KubeRay, the autoscaler replaces it and is
    in another container, so only its reports can be seen: v1's in a key, and v2's in the status.
    """
    from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
    from ray.core.generated import autoscaler_pb2
    from ray.experimental import internal_kv

    client = internal_kv.internal_kv_get_gcs_client()  # type: ignore[no-untyped-call]
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or ()
        if f"--gcs-address={client.address}" in words and any(
            w.endswith("/monitor.py") for w in words
        ):
            return any(word.startswith("--autoscaling-config") for word in words)
    reply = autoscaler_pb2.GetClusterStatusReply  # type: ignore[attr-defined]
    status = reply.FromString(client.get_cluster_status())
    return status.HasField("autoscaling_state") or bool(
        internal_kv._internal_kv_exists(DEBUG_AUTOSCALING_STATUS)
    )


def actor_of(trial: Any) -> Any:
    """Return the actor that runs a Tune trial. Tune has no public way to send it a message."""
    return trial.temporary_state.ray_actor


def is_worker_shutdown(error: BaseException) -> bool:
    """Tell Ray's SystemExit from a user's: on SIGTERM, Ray raises it in `sigterm_handler`."""
    frames = traceback.extract_tb(error.__traceback__)
    return any(frame.name == "sigterm_handler" for frame in frames)
