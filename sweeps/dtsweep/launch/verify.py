"""Making a stored test again from the stored weights, without the fast paths, to check it."""

from dataclasses import replace

import numpy as np
import torch

from dtcore.checkpoint import Checkpoint
from dtcore.data import Indices
from dtcore.devices import fast_paths
from dtcore.devices.cuda import why_gpu_is_unusable
from dtcore.devices.precision import arithmetic_for, with_test_precision
from dtcore.results.records import unpack_scores
from dtsweep.launch.measurements import run_test
from dtsweep.seen.ancestry import Ancestry
from dtsweep.seen.unseen import seen_by
from dtsweep.store.catalog import Catalog
from dtsweep.store.measurements import Evaluation, EvaluationResult
from dtsweep.store.run_records import RunRecord
from dtsweep.store.store import Store
from dtsweep.store.weights import describes, record_of
from dtsweep.text.errors import UserError
from dtsweep.user_code.load_stored_net import stored_net

LEAST_ALLOWANCE, MOST_ALLOWANCE = 0.005, 0.02
"""Other rounding may turn an answer. An accuracy may be off by one example, within these limits."""


def why_record_misfits(run_id: str, record: RunRecord, store: Store) -> str:
    """Return how a run's record differs from its checkpoint, or "" if it does not."""
    if not (file := store.run(run_id).checkpoint).exists():
        raise UserError("Its weights are not there.")
    checkpoint = Checkpoint.load(file)
    if record.origin or (
        describes(record, checkpoint) and record.state == record_of(checkpoint).state
    ):
        return ""
    return "its record is not that of its weights"


def how_test_differs(
    run_id: str,
    test: Evaluation,
    stored: EvaluationResult,
    most_examples: int | None,
    store: Store,
    catalog: Catalog,
) -> str:
    """Return how the stored result differs from a new one, or "" if it does not."""
    if stored.example_scores:
        of_examples = float(np.nanmean(unpack_scores(stored.example_scores)))
        if abs(of_examples - stored.accuracy[-1]) > LEAST_ALLOWANCE:
            stated = f"it is stored as {stored.accuracy[-1]:.4g}"
            return f"{stated}, but its examples add up to {of_examples:.4g}"
    else:
        most_examples = None  # There is nothing to compare a sample with.
    again, indices, is_whole = _test_again(run_id, test, stored, most_examples, store, catalog)
    allowance = min(MOST_ALLOWANCE, max(LEAST_ALLOWANCE, 1 / len(indices))) + 1e-9
    if not is_whole:
        sample = unpack_scores(stored.example_scores)[indices]
        if not np.abs(sample - unpack_scores(again.example_scores)).mean() <= allowance:
            scores = f"stored as {sample.mean():.4g}, but score {again.accuracy[-1]:.4g}"
            return f"its first {len(indices):,} examples are {scores}"
        return ""
    if abs(stored.accuracy[-1] - again.accuracy[-1]) > allowance:
        return f"it is stored as {stored.accuracy[-1]:.4g}, but scores {again.accuracy[-1]:.4g}"
    for iteration, claimed in zip(stored.iterations, stored.accuracy, strict=True):
        near = again.accuracy[max(0, iteration - 2) : iteration + 1] or again.accuracy[-1:]
        if not min(near) - allowance <= claimed <= max(near) + allowance:
            found = again.accuracy[min(iteration, len(again.accuracy)) - 1]
            return (
                f"at iteration {iteration:,} it is stored as {claimed:.4g}, but scores {found:.4g}"
            )
    return ""


def _test_again(
    run_id: str,
    test: Evaluation,
    stored: EvaluationResult,
    most_examples: int | None,
    store: Store,
    catalog: Catalog,
) -> tuple[EvaluationResult, Indices, bool]:
    """Return the new result, the indices of its examples, and whether those are all."""
    device = torch.device("cpu" if why_gpu_is_unusable() else "cuda")
    with (
        fast_paths.without(*fast_paths.ALL),
        stored_net(store, run_id, test.checkpoint) as (network, checkpoint),
    ):
        settings = checkpoint.settings
        catalog.prepare(test.selection)
        examples = catalog.examples(test.selection)
        if examples.split == "validation":
            examples = replace(examples, split="test")
        indices = np.arange(len(examples))
        if test.may_repeat:
            indices = indices[
                seen_by(settings, test, Ancestry(store), catalog).split(test, examples)[1]
            ]
        chosen = indices[:most_examples]
        once = replace(test, iterations=stored.length, most=None, metrics=())
        precise = with_test_precision(
            settings, arithmetic_for(settings, device, checkpoint.arithmetic)
        )
        again = run_test(network.to(device), precise, examples[chosen], once, None)
    return again, chosen, len(chosen) == len(indices)
