"""Doing a job on a worker: train what is missing, then measure what is missing.

Each run starts from what the driver has stored of it, so a job that is retried, resumed or shared
with another sweep needs no special case. All that is to be kept goes back in events.
"""

import time
import traceback
from bdb import BdbQuit
from collections.abc import Iterable
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError
from dtcore.config import Settings
from dtcore.devices.cuda import free_memory, has_failed, why_gpu_is_unusable
from dtcore.kernels import fast_paths
from dtcore.plugins.classes import USERS_ERRORS, PluginError, code_of, describe_error
from dtsweep.cells.net_facts import facts_of
from dtsweep.jobs.messages import Event, Job, Printed
from dtsweep.launch.machine import Worker
from dtsweep.launch.run_on_worker import RunOnWorker, Steps
from dtsweep.store.records import (
    Evaluation,
)
from dtsweep.store.scores import Cost, Score
from dtsweep.text.captured_output import captured
from dtsweep.text.errors import LESS_MEMORY, UserError, explain_os_error, unusable_gpu
from dtsweep.user_code.send_to_worker import OtherCodeError

ASK_AGAIN_SECONDS = 0.5


def work(job: Job, worker: Worker) -> Steps[None]:
    """Do the job a step at a time. An error of its own is not raised, but is its last event."""
    torch.set_num_threads(worker.threads)
    at_hand, answer = next(iter(job.runs)), None
    caught: Any = partial(nullcontext, []) if worker.setup.has_terminal else captured
    slowly = fast_paths.without(*(() if job.resources.fast else fast_paths.ALL))
    with slowly, closing(_work(job, worker)) as steps:
        while True:
            with caught() as lines:
                event = steps.send(answer)
            answer = yield replace(event, printed=Printed(at_hand, lines)) if lines else event
            if event.is_last or event.kind == "unfit":
                return
            at_hand = event.run_id or at_hand


def _work(job: Job, worker: Worker) -> Steps[None]:
    run_id = None
    try:
        if worker.gpus and (
            trouble := why_gpu_is_unusable()
        ):  # It joined after the sweep had begun.
            raise unusable_gpu(worker.node, trouble)
        settings = next(iter(job.runs.values()))
        worker.admit(settings.classes, alone=False)
        if code_of(settings.classes) != settings.code:
            raise UserError(f"{worker.node} imports other code for the spec's own classes.")
        for rung in job.rungs:
            scores = []
            for run_id in job.runs:
                run = yield from _borrow(job, run_id, worker)
                checkpoint = yield from run.train(rung)
                if checkpoint.diverged:
                    yield Event(kind="diverged")
                    return
                if len(checkpoint.history) > rung:
                    break  # Another sweep has trained past it, and pruning would save nothing.
                tests = (each for each in job.measurements if isinstance(each, Evaluation))
                own = [run.tested(checkpoint, each).score(job.metric) for each in tests]
                scores += _with_cost(own, job.cost, checkpoint, run.settings)
            else:
                yield Event(kind="rung", epochs_done=rung, score=Score.mean(scores))
        scores = []
        for run_id in job.runs:
            run = yield from _borrow(job, run_id, worker)
            checkpoint = yield from run.train(run.settings.epochs)
            if checkpoint.diverged:
                yield Event(kind="diverged")
                return
            yield from run.keep_missing()
            measured = yield from run.measure(checkpoint, job.measurements, job.metric)
            scores += _with_cost(
                filter(None, measured.values()), job.cost, checkpoint, run.settings
            )
    except OtherCodeError:
        yield Event(kind="unfit", spoiled=True)
    except BdbQuit:
        raise
    except USERS_ERRORS as error:
        if any(at.name == "sigterm_handler" for at in traceback.extract_tb(error.__traceback__)):
            raise  # Ray ends a worker with SystemExit, as when its job is preempted.
        yield Event(
            kind="failed",
            run_id=run_id,
            node=worker.node,
            message=_describe(error),
            traceback=traceback.format_exc(),
            spoiled=has_failed(worker.device, error),
        )
    else:
        yield Event(kind="done", score=Score.mean(scores) if scores else None)


def _with_cost(
    scores: Iterable[Score], cost: Cost | None, checkpoint: Checkpoint, settings: Settings
) -> list[Score]:
    if cost is None:
        return list(scores)
    seconds = sum(epoch.seconds for epoch in checkpoint.history)
    spent = seconds if cost == "seconds" else facts_of(settings).parameters
    return [replace(score, cost=spent) for score in scores]


def _borrow(job: Job, run_id: str, worker: Worker) -> Steps[RunOnWorker]:
    while (stored := (yield Event(kind="asking", run_id=run_id))) is None:
        yield Event(kind="waiting", run_id=run_id)
        time.sleep(ASK_AGAIN_SECONDS)
    free_memory(worker.device)
    return RunOnWorker(run_id, job.runs[run_id], stored, worker)


def _describe(error: BaseException) -> str:
    if isinstance(error, OSError):
        return explain_os_error(error)
    if isinstance(error, CheckpointError | PluginError | UserError):
        return str(error)
    first_line = str(error).partition("\n")[0]
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in first_line:
        return f"It ran out of memory. {LESS_MEMORY}"
    return describe_error(error)
