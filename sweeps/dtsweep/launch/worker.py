"""Doing a job on a worker: train what is missing, then measure what is missing.

Each run starts from what the driver has stored of it, so a job that is retried, resumed or shared
with another sweep needs no special case. Everything to be stored goes to the driver in events.
"""

import time
import traceback
from bdb import BdbQuit
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from dtcore.checkpoint import Checkpoint
from dtcore.config import Settings
from dtcore.devices import fast_paths
from dtcore.devices.algorithms import must_repeat
from dtcore.devices.cuda import free_memory, has_failed, is_full, why_gpu_is_unusable
from dtcore.plugins.classes import USER_ERRORS, code_of
from dtsweep.cells.execution import execution_of
from dtsweep.cells.net_facts import net_facts_of
from dtsweep.jobs.messages import Event, Job, PrintedLines
from dtsweep.launch import ray_internals
from dtsweep.launch.failures import error_message
from dtsweep.launch.machine import Worker
from dtsweep.launch.run_on_worker import RunOnWorker, Steps
from dtsweep.store.measurements import Evaluation
from dtsweep.store.scores import Cost, Score
from dtsweep.text.captured_output import captured
from dtsweep.text.errors import UserError, unusable_gpu
from dtsweep.user_code.send_to_worker import OtherCodeError

ASK_AGAIN_SECONDS = 0.5
FULL_GPU_SECONDS = 5


def work(job: Job, worker: Worker) -> Steps[None]:
    """Do the job one event at a time, and attach to each event what was printed before it."""
    torch.set_num_threads(worker.threads)
    run_id = next(iter(job.runs))
    answer = None
    capture: Any = partial(nullcontext, []) if worker.setup.has_terminal else captured
    switched_off = () if job.resources.fast else fast_paths.ALL
    with fast_paths.without(*switched_off), closing(_train_and_measure(job, worker)) as steps:
        while True:
            with capture() as lines, must_repeat(job.resources.repeatable):
                event = steps.send(answer)
            answer = yield replace(event, printed=PrintedLines(run_id, lines)) if lines else event
            if event.is_last or event.kind == "unfit":
                return
            run_id = event.run_id or run_id


def _train_and_measure(job: Job, worker: Worker) -> Steps[None]:
    """Take all the runs to each rung, and then to their end. An error becomes the last event."""
    run_id = None
    try:
        yield from _wait_for_gpus(worker)
        _check_worker(worker, next(iter(job.runs.values())))
        for rung in job.rungs:
            scores = []
            for run_id in job.runs:
                run = yield from _request_run(job, run_id, worker)
                checkpoint = yield from run.train(rung)
                if checkpoint.diverged:
                    yield Event(kind="diverged", run_id=run_id, epochs_done=len(checkpoint.history))
                    return
                if len(checkpoint.history) > rung:
                    break  # Another sweep has trained past the rung, so pruning would save nothing.
                tests = (test for test in job.measurements if isinstance(test, Evaluation))
                run_scores = [run.test(checkpoint, test).score(job.metric) for test in tests]
                scores += _with_cost(run_scores, job.cost, checkpoint, run.settings)
            else:
                yield Event(kind="rung", epochs_done=rung, score=Score.mean(scores))
        scores = []
        for run_id in job.runs:
            run = yield from _request_run(job, run_id, worker)
            checkpoint = yield from run.train(run.settings.epochs)
            if checkpoint.diverged:
                yield Event(kind="diverged", run_id=run_id, epochs_done=len(checkpoint.history))
                return
            yield from run.retrain_missing_epochs()
            run_scores = yield from run.measure(checkpoint, job.measurements, job.metric)
            scores += _with_cost(run_scores, job.cost, checkpoint, run.settings)
    except OtherCodeError:
        yield Event(kind="unfit", needs_new_process=True)
    except USER_ERRORS as error:
        if isinstance(error, BdbQuit) or ray_internals.is_worker_shutdown(error):
            raise
        yield Event(
            kind="failed",
            run_id=run_id,
            node=worker.node,
            message=error_message(error),
            traceback=traceback.format_exc(),
            needs_new_process=has_failed(worker.device, error),
        )
    else:
        yield Event(kind="done", score=Score.mean(scores) if scores else None)


def _wait_for_gpus(worker: Worker) -> Steps[None]:
    """Give the job back if another program has filled a GPU, and hold on to it until it is free.

    Ray knows nothing of other programs, and would otherwise send job after job to that GPU.
    """
    gave_job_back = False
    while full := [gpu for index, gpu in enumerate(worker.gpus) if is_full(index)]:
        time.sleep(FULL_GPU_SECONDS)
        yield Event(kind="gpu full", message=f"GPU {full[0]} of {worker.node}")
        gave_job_back = True
    if gave_job_back:
        yield Event(kind="unfit")


def _check_worker(worker: Worker, settings: Settings) -> None:
    # The driver has checked only the nodes that were there when the sweep began.
    for cause in filter(None, map(why_gpu_is_unusable, range(len(worker.gpus)))):
        raise unusable_gpu(worker.node, cause)
    worker.import_code(settings.classes, alone=False)
    if code_of(settings.classes) != settings.code:
        raise UserError(f"{worker.node} imports different code for your classes than the driver.")


def _request_run(job: Job, run_id: str, worker: Worker) -> Steps[RunOnWorker]:
    """Ask the driver for the run, again and again while another sweep holds its lock."""
    while (stored := (yield Event(kind="asking", run_id=run_id))) is None:
        yield Event(kind="waiting", run_id=run_id)
        time.sleep(ASK_AGAIN_SECONDS)
    free_memory(worker.device)
    return RunOnWorker(run_id, job.runs[run_id], stored, worker, execution_of(job.resources))


def _with_cost(
    scores: list[Score], cost: Cost | None, checkpoint: Checkpoint, settings: Settings
) -> list[Score]:
    if cost is None:
        return scores
    seconds = sum(epoch.seconds for epoch in checkpoint.history)
    amount = seconds if cost == "seconds" else net_facts_of(settings).parameters
    return [replace(score, cost=amount) for score in scores]
