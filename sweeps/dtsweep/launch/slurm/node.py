"""The task that `srun` starts on each node. It runs Ray until its standard input is closed."""

import io
import os
import shutil
import signal
import socket
import sys
import time
from contextlib import redirect_stdout, suppress

from dtsweep.launch import ray_internals
from dtsweep.launch.addresses import address_towards
from dtsweep.launch.cluster import child_processes, kill
from dtsweep.launch.slurm.allocation import resources_here

READY = "ready"
HEAD_WAIT_SECONDS = 600
_FREE_PORTS = ("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0")
"""Two jobs may share a node, so no port can be fixed."""


def serve(head_node: str, head_ip: str, port: str, scratch: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    options = [f"--num-{kind.lower()}s={count}" for kind, count in resources_here().items()]
    try:
        if os.environ["SLURMD_NODENAME"] == head_node:
            options += ["--head", f"--port={port}", f"--temp-dir={scratch}"]
            options += ["--include-dashboard=false", *ray_internals.HEAD_OPTIONS]
        else:
            options += [f"--address={head_ip}:{port}"]
            _wait_for(head_ip, int(port))
        with redirect_stdout(io.StringIO()):  # Hide Ray's advice on how to use and stop it.
            ray_internals.start_node(address_towards(head_ip), *options, *_FREE_PORTS)
        print(READY, flush=True)
        sys.stdin.read()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        kill(child_processes())
        shutil.rmtree(scratch, ignore_errors=True)


def _wait_for(host: str, port: int) -> None:
    deadline = time.monotonic() + HEAD_WAIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((host, port), 5):
            return
        time.sleep(0.5)
    sys.exit(f"{socket.gethostname()} cannot reach Ray's head at {host}:{port}.")


if __name__ == "__main__":
    serve(*sys.argv[1:])
