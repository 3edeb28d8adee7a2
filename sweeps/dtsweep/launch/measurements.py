"""Running one test or probe on a trained net, and making the record that the store keeps."""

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
from dtsweep.seen.unseen import SeenExamples
from dtsweep.store.measurements import Evaluation, EvaluationResult, Flops, Probe, ProbeResult

HASHED_ROWS_AT_ONCE = 1024


def run_test(
    network: Network,
    settings: Settings,
    examples: Examples,
    test: Evaluation,
    seen: SeenExamples | None,
) -> EvaluationResult:
    """Score the net on the examples. `seen` tells which to leave out as training examples."""
    began = time.perf_counter()
    indices = np.arange(len(examples))
    seen_share = None
    if seen:
        seen_share, is_scored = seen.split(test, examples)
        indices = indices[is_scored]
    curve = evaluate(
        network,
        settings,
        examples[indices],
        test.iterations,
        most=test.most,
        metrics=[metric.kind for metric in plugins(*test.metrics)],
        **vars(test.options),
    )
    # Number the examples as in the whole test, with those that were left out.
    misses = tuple((int(indices[index]), wrong) for index, wrong in curve.misses)
    scores = np.full(len(examples), np.nan)
    scores[indices] = unpack_scores(curve.example_scores)
    second = curve.second_example and int(indices[curve.second_example])
    curve = replace(curve, misses=misses, second_example=second, example_scores=pack_scores(scores))
    size = test.selection.difficulty.size
    if size and method_of(settings).only_answer_depth(settings, size) == len(curve.accuracy):
        curve = replace(curve, changing=False)  # It reached its fixed depth, so it was not cut off.
    return EvaluationResult(
        evaluation=test,
        seconds=time.perf_counter() - began,
        parameters=sum(weight.numel() for weight in network.parameters()),
        seen=seen_share,
        left_out=len(examples) - len(indices),
        first_example=int(indices[0]),
        digest=_digest(examples),
        **vars(curve),
    )


def count_flops(
    run: Checkpoint, settings: Settings, examples: Examples, test: Evaluation, *, may_run: bool
) -> Flops | None:
    """Return None for a user's class that cannot be counted, so that its test is not lost."""
    steps = [epoch.steps for epoch in run.history]
    try:
        start, step, read = flops.of_an_example(settings, examples, may_run=may_run)
        training = flops.of_training(settings, steps, may_run=may_run) if steps else None
        until_tested = training
        if isinstance(test.checkpoint, int):
            until_tested = flops.of_training(settings, steps[: test.checkpoint])
    except flops.NeedsValuesError:
        raise
    except Exception as error:
        if not settings.code or isinstance(error, BdbQuit):
            raise
        print(f"This net's FLOPs cannot be counted: {describe_error(error)}")
        return None
    reads_every_step = settings.halting != "none" or test.rule != "latest"
    once, each_step = (start, step + read) if reads_every_step else (start + read, step)
    return Flops(once=once, each_step=each_step, training=training, until_tested=until_tested)


def run_probe(network: Network, settings: Settings, examples: Examples, spec: Probe) -> ProbeResult:
    began = time.perf_counter()
    readings = probe(network, settings, examples, spec.options, spec.precision)
    return ProbeResult(probe=spec, readings=readings, seconds=time.perf_counter() - began)


def _digest(examples: Examples) -> str:
    digest = hashlib.sha256()
    for batch in examples.batches(HASHED_ROWS_AT_ONCE):
        digest.update(batch.rows[batch.indices].tobytes())
    return digest.hexdigest()[:16]
