"""Making one evaluation or probe of a trained net, as the record that the store keeps."""

import hashlib
import time
from bdb import BdbQuit
from dataclasses import replace

import numpy as np

from dtcore.checkpoint import Checkpoint
from dtcore.config import Settings
from dtcore.config.parts import method_of
from dtcore.data import Examples
from dtcore.evaluate import evaluate, flops
from dtcore.evaluate.probes import probe
from dtcore.networks import Network
from dtcore.plugins.classes import describe_error, plugins
from dtcore.results.records import pack_scores, unpack_scores
from dtsweep.seen.unseen import Seen
from dtsweep.store.records import Evaluation, EvaluationResult, Flops, Probe, ProbeResult

ROWS_AT_ONCE = 1024


def tested(
    network: Network, settings: Settings, examples: Examples, wanted: Evaluation, seen: Seen | None
) -> EvaluationResult:
    began, share, numbers = time.perf_counter(), None, np.arange(len(examples))
    if seen:
        share, scored = seen.split(wanted, examples)
        numbers = numbers[scored]
    curve = evaluate(
        network,
        settings,
        examples[numbers],
        wanted.iterations,
        most=wanted.most,
        metrics=[metric.kind for metric in plugins(*wanted.metrics)],
        **vars(wanted.options),
    )
    misses = tuple((int(numbers[at]), wrong) for at, wrong in curve.misses)
    scores = np.full(len(examples), np.nan)
    scores[numbers] = unpack_scores(curve.example_scores)
    curve = replace(curve, misses=misses, example_scores=pack_scores(scores))
    size = wanted.selection.difficulty.size
    if size and method_of(settings).only_depth(settings, size) == len(curve.accuracy):
        curve = replace(curve, changing=False)  # It has not been cut short, but has arrived.
    return EvaluationResult(
        evaluation=wanted,
        seconds=time.perf_counter() - began,
        parameters=sum(weight.numel() for weight in network.parameters()),
        seen=share,
        left_out=len(examples) - len(numbers),
        first_example=int(numbers[0]),
        digest=_digest(examples),
        **vars(curve),
    )


def counted(
    run: Checkpoint, settings: Settings, examples: Examples, wanted: Evaluation, *, may_run: bool
) -> Flops | None:
    """None for a user's class that cannot be counted. That must not cost it its result."""
    steps = [epoch.steps for epoch in run.history]
    try:
        start, step, read = flops.of_an_example(settings, examples, may_run=may_run)
        training = flops.of_training(settings, steps, may_run=may_run) if steps else None
        until_tested = training
        if isinstance(wanted.checkpoint, int):
            until_tested = flops.of_training(settings, steps[: wanted.checkpoint])
    except flops.NeedsValuesError:
        raise
    except Exception as error:
        if not settings.code or isinstance(error, BdbQuit):
            raise
        print(f"Its operations cannot be counted: {describe_error(error)}")
        return None
    reads_each = settings.halting != "none" or wanted.rule != "latest"
    once, each_step = (start, step + read) if reads_each else (start + read, step)
    return Flops(once=once, each_step=each_step, training=training, until_tested=until_tested)


def probed(network: Network, settings: Settings, examples: Examples, wanted: Probe) -> ProbeResult:
    began = time.perf_counter()
    readings = probe(network, settings, examples, wanted.options, wanted.precision)
    return ProbeResult(probe=wanted, readings=readings, seconds=time.perf_counter() - began)


def _digest(examples: Examples) -> str:
    whole = hashlib.sha256()
    for some in examples.batches(ROWS_AT_ONCE):
        whole.update(some.rows[some.indices].tobytes())
    return whole.hexdigest()[:16]
