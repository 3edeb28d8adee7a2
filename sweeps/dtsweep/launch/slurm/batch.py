"""Inside the job: start Ray on its nodes, run the sweep until near the limit, and queue again.

The sweep runs in a process of its own, because Ray ends a driver that has lost its head.
"""

import json
import math
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from subprocess import PIPE
from typing import NamedTuple

from dtsweep.launch.addresses import address_towards, free_port
from dtsweep.launch.slurm.allocation import Allocation, resources_here
from dtsweep.launch.slurm.node import READY
from dtsweep.launch.slurm.script import submit_again
from dtsweep.launch.stop import Interrupted, Stop
from dtsweep.plan.make_plan import Plan
from dtsweep.store.status import is_finished, trials_of
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import err
from dtsweep.text.words import counted

MARGIN_SHARE, LEAST_MARGIN, MOST_MARGIN = 0.05, 20, 300
"""Of the time limit, and in seconds: what is left for the report, and for ending Ray."""
STOP_SECONDS = 10
"""For the driver, and then for the nodes. Slurm usually sends SIGKILL 30 s after SIGTERM."""
_BY_TASK = re.compile(r"SLURM_(GPUS_PER_TASK|NTASKS_PER_GPU|\w+_BIND.*|TRES_PER_TASK)")
"""These would give a node's one Ray only the cards and cores of one of the job's tasks."""


class NodesError(Exception):
    """Ray did not start on every node. `srun` has said why."""


class Standing(NamedTuple):
    done: tuple[int, ...]
    """Counts that change with any progress."""
    pending: bool
    """Whether there is work left besides trials that failed."""


def run_job(plan: Plan, store: Store, flags: Sequence[str], stop: Stop) -> int:
    """`flags` are those of `dtsweep run`. Returns the exit status."""
    job, before, status = Allocation.current(), _standing(plan, store), 1
    _say(f"Job {job.job} has {counted(len(job.nodes), 'node')}: {', '.join(job.nodes)}.")
    if times := job.times():
        began, ends = times
        margin = min(max(MARGIN_SHARE * (ends - began), LEAST_MARGIN), MOST_MARGIN)
        stop.within(ends - margin - time.time())
    with suppress(Interrupted, NodesError), _ray_on(job) as (ray, joining), stop.deferred():
        status = _run([*flags, *joining], ray, stop)
    with suppress(Interrupted), stop.deferred():
        after = _standing(plan, store)
        if (status == 0 and not stop) or (status in (0, 1) and not after.pending):
            return status
        if not job.may_requeue():
            return status
        if after.done == before.done and not job.was_preempted():
            too_short = " An epoch or a test must fit in its time." * (stop.seconds_left <= 0)
            _say(f"This job made no progress, so it is the last.{too_short}")
            return status or 1
        return status if _go_on(job) else status or 1
    return status


def _go_on(job: Allocation) -> bool:
    """Queue the job again, or where the cluster forbids that, a new one with the same script."""
    _say(f"The sweep is not finished, so job {job.job} goes back in the queue.")
    try:
        job.requeue()
    except UserError as refusal:
        try:
            _say(f"{refusal}. Job {submit_again(job.script(), job.job)} goes on in its place.")
        except UserError as error:
            _say(f"{refusal}, and {error}. To go on, run the same `dtsweep slurm` again.")
            return False
    return True


def _run(flags: list[str], ray: "subprocess.Popen[str] | None", stop: Stop) -> int:
    left = stop.seconds_left
    limit = [f"--max-hours={max(left, 1) / 3600:.5f}"] if math.isfinite(left) else []
    command = [sys.executable, "-m", "dtsweep", "run", *flags, *limit]
    with _scratch() as own:  # Its temporary files go even if it has to be killed.
        driver = subprocess.Popen(command, env=os.environ | {"TMPDIR": own})
        while all(each.poll() is None for each in (driver, ray) if each) and stop.signal is None:
            time.sleep(0.2)
        driver.terminate()
        return _ended(driver)


@contextmanager
def _ray_on(job: Allocation) -> "Iterator[tuple[subprocess.Popen[str] | None, list[str]]]":
    """Yield the `srun` of Ray's nodes once all are up, and the flags that join them."""
    os.environ.pop("RAY_ADDRESS", None)
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    if len(job.nodes) == 1:  # The driver's own Ray will do, and it keeps to loopback.
        os.environ["RAY_OVERRIDE_RESOURCES"] = json.dumps(resources_here())
        yield None, []
        return
    neighbour = next(node for node in job.nodes if node != job.here)
    ip, count = address_towards(job.address_of(neighbour)), len(job.nodes)
    port = free_port(ip)
    command = [
        *("srun", f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1", "--whole"),
        *("--export=ALL", "--kill-on-bad-exit=1", "--quiet"),
        *([f"--gpus={gpus}"] if (gpus := job.gpus_of_tasks()) else []),
        *(sys.executable, "-m", "dtsweep.launch.slurm.node", job.here, ip, str(port)),
    ]
    own = {name: value for name, value in os.environ.items() if not _BY_TASK.fullmatch(name)}
    # Each node removes Ray's folder, but a driver that outlives the head writes it anew.
    with _scratch() as folder:
        ray = subprocess.Popen([*command, folder], stdin=PIPE, stdout=PIPE, text=True, env=own)
        assert ray.stdin is not None
        assert ray.stdout is not None
        try:
            ready = (line for line in ray.stdout if line.strip() == READY)
            if not all(next(ready, None) for _ in job.nodes):
                raise NodesError
            yield ray, ["--address", f"{ip}:{port}"]
        finally:
            ray.stdin.close()
            _ended(ray)


def _scratch() -> "tempfile.TemporaryDirectory[str]":
    """Ray's sockets need a short path."""
    return tempfile.TemporaryDirectory(prefix="dts-", dir="/tmp", ignore_cleanup_errors=True)


def _ended(process: "subprocess.Popen[str] | subprocess.Popen[bytes]") -> int:
    with suppress(subprocess.TimeoutExpired):
        return process.wait(STOP_SECONDS)
    process.kill()
    return 128 - process.wait()


def _standing(plan: Plan, store: Store) -> Standing:
    if plan.sweep.name not in store.sweep_names():
        return Standing((0, 0, 0), pending=True)
    sweep = store.sweep(plan.sweep.name)
    trials = trials_of([cell for cell in sweep.cells if plan.includes(cell.arm)], store)
    epochs = sum(trial.epochs_done for trial in trials)
    tests = sum(len(trial.measured) + len(trial.probed) for trial in trials)
    rungs = sum(len(cell.sample.scores) for cell in sweep.cells if cell.sample)
    others = [trial for trial in trials if trial.state != "failed"]
    return Standing((epochs, tests, rungs), pending=not is_finished(sweep, others))


def _say(line: str) -> None:
    err.print(f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {line}")
