"""`run --debug`: one job at a time, without Ray, with the terminal free for breakpoints.

Planning has imported all of the spec's code, and importing a module may patch torch or one of our
nets. So a run that uses only some of that code is trained in a child process, as it would be under
Ray. The child shares the terminal, so breakpoints work there too.
"""

import itertools
import multiprocessing
import socket
import sys
from bdb import BdbQuit
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection

import numpy as np
import torch

from dtcore.plugins.folders import without_added_paths
from dtcore.problems.base import Rows
from dtsweep.jobs.messages import Job, SharedRows, WorkerSetup
from dtsweep.launch.dispatcher import Dispatcher
from dtsweep.launch.machine import Worker
from dtsweep.launch.run_on_worker import Steps
from dtsweep.launch.stop import Stop
from dtsweep.launch.worker import work
from dtsweep.text.errors import UserError
from dtsweep.user_code.send_to_worker import import_user_code


class InProcess:
    """Takes the place of `RayWorkers`."""

    def slots(self) -> int:
        return 1

    def request_room(self, trials: int) -> None:
        """There is no cluster to grow."""

    def share(self, rows: Rows) -> SharedRows:
        return partial(np.asarray, rows)

    def run(self, dispatcher: Dispatcher, setup: WorkerSetup, stop: Stop) -> None:
        for trial_id in map(str, itertools.count()):
            if stop or not (job := dispatcher.start(trial_id)):
                return
            with closing(_start_job(job, setup)) as steps:
                try:
                    while trial_id in dispatcher.running and not stop:
                        event = steps.send(dispatcher.answers.pop(trial_id, None))
                        print(event.traceback, end="", file=sys.stderr)
                        dispatcher.handle_event(trial_id, event)
                except (EOFError, ConnectionError):
                    dispatcher.worker_died(trial_id, "")


def _start_job(job: Job, setup: WorkerSetup) -> Steps[None]:
    def modules(classes: Iterable[str]) -> set[str]:
        return {source.module for name in classes for source in setup.code.get(name, ())}

    present = torch.cuda.device_count() if job.resources.gpu != 0 else 0
    if 0 < present < job.resources.processes:
        cause = f"a run needs {job.resources.processes} GPUs, and this machine has {present}."
        raise UserError(f"resources: {cause} Ask for fewer, as with `--set resources.gpu=1`.")
    gpus = tuple(map(str, range(min(present, job.resources.processes))))
    worker = Worker(setup, socket.gethostname(), job.resources.threads, gpus)
    used = modules(name for settings in job.runs.values() for name in settings.classes)
    if used == modules(setup.code):
        return work(job, worker)
    return _work_in_child(job, replace(worker, import_code=partial(import_user_code, setup.code)))


def _work_in_child(job: Job, worker: Worker) -> Steps[None]:
    context = multiprocessing.get_context("spawn")
    to_child, to_parent = context.Pipe()
    with to_child:
        child = context.Process(target=_child_main, args=(to_parent, job, worker))
        with to_parent, without_added_paths():
            child.start()
        try:
            while event := to_child.recv():
                to_child.send((yield event))
            raise BdbQuit  # The child sends None when the user quits the debugger.
        finally:
            child.kill()
            child.join()


def _child_main(to_parent: Connection, job: Job, worker: Worker) -> None:
    sys.stdin = open(0, closefd=False)  # noqa: SIM115  # multiprocessing has closed it.
    steps = work(job, worker)
    answer = None
    with suppress(BdbQuit, KeyboardInterrupt):
        while True:
            event = steps.send(answer)
            sys.stdout.flush()
            to_parent.send(event)
            answer = to_parent.recv()
    to_parent.send(None)
