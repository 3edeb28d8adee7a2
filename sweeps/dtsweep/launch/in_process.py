"""`run --debug`: jobs one at a time, without Ray, and with the terminal for their own use.

Planning has imported all the spec's code, and a module may change torch or one of our nets as it
is imported. So a run whose id does not cover all of it is trained in a child process, as it would
be under Ray. The child has the same terminal, so breakpoints work there too.
"""

import itertools
import multiprocessing
import socket
import sys
from bdb import BdbQuit
from collections.abc import Iterator
from contextlib import closing, suppress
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
from dtsweep.user_code.send_to_worker import admit


class InProcess:
    def slots(self) -> int:
        return 1

    def ask_for(self, trials: int) -> None:
        """There is no cluster to grow."""

    def share(self, rows: Rows) -> SharedRows:
        return partial(np.asarray, rows)

    def run(self, dispatcher: Dispatcher, setup: WorkerSetup, stop: Stop) -> None:
        for trial in map(str, itertools.count()):
            if stop or not (job := dispatcher.start(trial)):
                return
            with closing(self.steps(job, setup)) as steps:
                try:
                    while trial in dispatcher.running and not stop:
                        event = steps.send(dispatcher.answers.pop(trial, None))
                        print(event.traceback, end="", file=sys.stderr)
                        dispatcher.hear(trial, event)
                except (EOFError, ConnectionError):
                    dispatcher.lost(trial, "")

    def steps(self, job: Job, setup: WorkerSetup) -> Steps[None]:
        def modules(names: Iterator[str]) -> set[str]:
            return {source.module for name in names for source in setup.code.get(name, ())}

        own = modules(name for run in job.runs.values() for name in run.classes)
        if own == modules(iter(setup.code)):
            return work(job, _worker(job, setup))
        return _in_a_child(job, setup)


def _worker(job: Job, setup: WorkerSetup, **more: "partial[None]") -> Worker:
    gpus = ("0",) if job.resources.gpu != 0 and torch.cuda.device_count() else ()
    return Worker(setup, socket.gethostname(), job.resources.threads, gpus, **more)


def _in_a_child(job: Job, setup: WorkerSetup) -> Steps[None]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with ours:
        with theirs, without_added_paths():
            (child := context.Process(target=_serve, args=(theirs, job, setup))).start()
        try:
            while event := ours.recv():
                ours.send((yield event))
            raise BdbQuit
        finally:
            child.kill()
            child.join()


def _serve(parent: Connection, job: Job, setup: WorkerSetup) -> None:
    sys.stdin = open(0, closefd=False)  # noqa: SIM115  # multiprocessing has closed it.
    steps, answer = work(job, _worker(job, setup, admit=partial(admit, setup.code))), None
    with suppress(BdbQuit, KeyboardInterrupt):
        while True:
            event = steps.send(answer)
            sys.stdout.flush()
            parent.send(event)
            answer = parent.recv()
    parent.send(None)
