"""One node's Ray, as a task of `srun`. It runs until its input is closed, and then cleans up."""

import io
import os
import shutil
import signal
import socket
import sys
import time
from contextlib import redirect_stdout, suppress

import psutil

from dtsweep.launch.addresses import address_towards
from dtsweep.launch.cluster import kill, start_node
from dtsweep.launch.slurm.allocation import resources_here

READY = "ready"
HEAD_SECONDS = 600


def serve(head_node: str, head_ip: str, port: str, scratch: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    options = [f"--num-{kind.lower()}s={count}" for kind, count in resources_here().items()]
    try:
        if os.environ["SLURMD_NODENAME"] == head_node:
            options += ["--head", f"--port={port}"]
            options += [f"--temp-dir={scratch}", "--include-dashboard=false", "--no-monitor"]
            options += ['--system-config={"worker_niceness": 0}']
        else:
            options += [f"--address={head_ip}:{port}"]
            _wait_for(head_ip, int(port))
        with redirect_stdout(io.StringIO()):  # Ray's advice on how to use and to stop it.
            start_node(address_towards(head_ip), *options)
        print(READY, flush=True)
        sys.stdin.read()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        kill(psutil.Process().children(recursive=True))
        shutil.rmtree(scratch, ignore_errors=True)


def _wait_for(host: str, port: int) -> None:
    deadline = time.monotonic() + HEAD_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((host, port), 5):
            return
        time.sleep(0.5)
    sys.exit(f"{socket.gethostname()} cannot reach Ray's head at {host}:{port}.")


if __name__ == "__main__":
    serve(*sys.argv[1:])
