"""Inside the job: start Ray on its nodes, run the sweep until near the time limit, and requeue.

The sweep runs in a child process, because Ray kills a driver that has lost its head node.
"""

import math
import os
import re
import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from subprocess import PIPE, Popen, TimeoutExpired
from typing import Any, NamedTuple

from dtsweep.launch import ray_internals
from dtsweep.launch.addresses import address_towards, free_port
from dtsweep.launch.cluster import scratch_folder
from dtsweep.launch.slurm import node
from dtsweep.launch.slurm.allocation import Allocation, memory_here, resources_here
from dtsweep.launch.slurm.script import submit_again
from dtsweep.launch.stop import Interrupted, Stop
from dtsweep.plan.make_plan import Plan
from dtsweep.store.status import is_finished, trials_of
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import err
from dtsweep.text.words import counted

MARGIN_SHARE, MIN_MARGIN_SECONDS, MAX_MARGIN_SECONDS = 0.05, 20, 300
"""The end of the job's time is set aside for writing the report and shutting Ray down."""
EXIT_SECONDS = 10
"""The driver, and then the nodes, get this long. Slurm usually sends SIGKILL 30 s after SIGTERM."""
_PER_TASK = re.compile(r"SLURM_(GPUS_PER_TASK|NTASKS_PER_GPU|\w+_BIND.*|TRES_PER_TASK)")
"""These variables would limit a node's Ray to the GPUs and cores of one of the job's tasks."""


class RayStartError(Exception):
    """Ray did not start on every node. `srun` has printed why."""


class SweepProgress(NamedTuple):
    counts: tuple[int, ...]
    """The numbers of finished epochs, measurements and rungs."""
    pending: bool
    """Whether there is work left besides trials that failed."""


def run_job(plan: Plan, store: Store, flags: Sequence[str], stop: Stop) -> int:
    """Run `dtsweep run` with these flags, requeue if work is left, and return the exit status."""
    job = Allocation.current()
    before = _progress(plan, store)
    _log(f"Job {job.job_id} has {counted(len(job.nodes), 'node')}: {', '.join(job.nodes)}.")
    if times := job.start_and_end():
        start, end = times
        margin = min(max(MARGIN_SHARE * (end - start), MIN_MARGIN_SECONDS), MAX_MARGIN_SECONDS)
        stop.limit_to(end - margin - time.time())
    status = 1
    with suppress(Interrupted, RayStartError), _ray_on(job) as (srun, address), stop.deferred():
        status = _run_driver([*flags, *address], srun, stop)
    with suppress(Interrupted), stop.deferred():
        after = _progress(plan, store)
        finished = (status == 0 and not stop) or (status in (0, 1) and not after.pending)
        if finished or not job.may_requeue():
            return status
        if after.counts == before.counts and not job.was_preempted():
            advice = " An epoch or a test must fit in its time." if stop.seconds_left <= 0 else ""
            _log(f"This job made no progress, so it is the last.{advice}")
            return status or 1
        return status if _requeue(job) else status or 1
    return status


def _requeue(job: Allocation) -> bool:
    """Requeue the job, or where that is forbidden submit its script anew. Return if one worked."""
    _log(f"The sweep is not finished, so job {job.job_id} goes back in the queue.")
    try:
        job.requeue()
    except UserError as refusal:
        try:
            _log(f"{refusal}. Job {submit_again(job.script(), job.job_id)} goes on in its place.")
        except UserError as error:
            _log(f"{refusal}, and {error}. To go on, run the same `dtsweep slurm` again.")
            return False
    return True


def _run_driver(flags: list[str], srun: Popen[str] | None, stop: Stop) -> int:
    """Run the sweep until it ends, Ray's nodes end, or a signal comes. Return its exit status."""
    command = [sys.executable, "-m", "dtsweep", "run", *flags]
    if math.isfinite(stop.seconds_left):  # This overrides any --max-hours among the flags.
        command.append(f"--max-hours={max(stop.seconds_left, 1) / 3600:.5f}")
    with scratch_folder("/tmp") as scratch:  # Its temporary files are deleted even if it is killed.
        driver = Popen(command, env=os.environ | {"TMPDIR": scratch})
        while driver.poll() is None and (srun is None or srun.poll() is None) and not stop.signal:
            time.sleep(0.2)
        driver.terminate()
        return _wait_or_kill(driver)


@contextmanager
def _ray_on(job: Allocation) -> Iterator[tuple[Popen[str] | None, list[str]]]:
    """Start Ray on every node. Yield the `srun` process, and the flags that join the cluster."""
    os.environ.pop("RAY_ADDRESS", None)
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    if memory := memory_here():
        ray_internals.limit_memory(memory)
    if len(job.nodes) == 1:  # The driver's embedded Ray is enough, and stays on loopback.
        ray_internals.override_resources(resources_here())
        yield None, []
        return
    neighbour = next(name for name in job.nodes if name != job.this_node)
    ip = address_towards(job.address_of(neighbour))
    port = free_port(ip)
    command = ["srun", f"--nodes={len(job.nodes)}", f"--ntasks={len(job.nodes)}", "--whole"]
    command += ["--ntasks-per-node=1", "--export=ALL", "--kill-on-bad-exit=1", "--quiet"]
    if gpus := job.gpus_of_tasks():
        command.append(f"--gpus={gpus}")
    command += [sys.executable, "-m", node.__name__, job.this_node, ip, str(port)]
    environment = {k: v for k, v in os.environ.items() if not _PER_TASK.fullmatch(k)}
    # Each node deletes Ray's folder, but a driver that outlives the head node makes it again.
    with scratch_folder("/tmp") as scratch:
        srun = Popen([*command, scratch], stdin=PIPE, stdout=PIPE, text=True, env=environment)
        assert srun.stdin is not None
        assert srun.stdout is not None
        try:
            ready_lines = (line for line in srun.stdout if line.strip() == node.READY)
            if not all(next(ready_lines, None) for _ in job.nodes):
                raise RayStartError
            yield srun, ["--address", f"{ip}:{port}"]
        finally:
            srun.stdin.close()
            _wait_or_kill(srun)


def _wait_or_kill(process: Popen[Any]) -> int:
    with suppress(TimeoutExpired):
        return process.wait(EXIT_SECONDS)
    process.kill()
    return 128 - process.wait()


def _progress(plan: Plan, store: Store) -> SweepProgress:
    if plan.sweep.name not in store.sweep_names():
        return SweepProgress((0, 0, 0), pending=True)
    sweep = store.sweep(plan.sweep.name)
    trials = trials_of([cell for cell in sweep.cells if plan.includes(cell.arm)], store)
    epochs = sum(trial.epochs_done for trial in trials)
    measurements = sum(len(trial.measured) + len(trial.probed) for trial in trials)
    rungs = sum(
        len(cell.sample.scores) + cell.sample.seeds_scored for cell in sweep.cells if cell.sample
    )
    not_failed = [trial for trial in trials if trial.state != "failed"]
    return SweepProgress((epochs, measurements, rungs), pending=not is_finished(sweep, not_failed))


def _log(line: str) -> None:
    err.print(f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {line}")
