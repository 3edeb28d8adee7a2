"""The test loop: measuring accuracy at every iteration, for as long as it is changing."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

import numpy as np
import torch
from torch.nn import ModuleList

from dtcore.build import method_for_test
from dtcore.config import Settings
from dtcore.config.evaluation import PLAIN_OPTIONS, EvaluationOptions
from dtcore.data import Examples
from dtcore.devices.precision import arithmetic_for
from dtcore.evaluate.eval_mode import eval_mode
from dtcore.evaluate.scoring import Metric
from dtcore.evaluate.tester import Test, Tester
from dtcore.evaluate.threads import in_threads, shares_of, with_same_weights
from dtcore.networks import Network
from dtcore.problems.grid_mazes import taking_any_shortest
from dtcore.results.convergence import has_changed, may_still_change
from dtcore.results.records import Curve


@torch.no_grad()
def evaluate(
    network: Network,
    settings: Settings,
    examples: Examples,
    iterations: int,
    *,
    most: int | None = None,
    first: int = 1,
    metrics: Sequence[Metric] = (),
    **options: Any,
) -> Curve:
    """Score the net's answers at iterations `first` to `iterations`, or as far as it can go.

    With `most`, the test's length is doubled, up to that many iterations, while the answers may
    still change. Batches go on from where they were, as far as their states can be held in memory.

    Each of `metrics` is called with logits, targets and inputs. The other keywords are the fields
    of `EvaluationOptions`.
    """
    if min(iterations, first, len(examples)) < 1:
        raise ValueError("Use at least one iteration and one example.")
    testers = _testers(network, settings, examples, EvaluationOptions(**options), metrics)
    most = max(most or 0, iterations)
    while True:
        curve, may_change = _test_once(testers, first, iterations, most)
        if not may_change or iterations == most:
            return curve
        iterations = min(2 * iterations, most)


def _testers(
    network: Network,
    settings: Settings,
    examples: Examples,
    options: EvaluationOptions,
    metrics: Sequence[Metric],
) -> list[Tester]:
    """Return a tester for each thread, with its share of the examples."""
    for name, setting in PLAIN_OPTIONS.items():
        setting.checked(getattr(options, name))
    if options.paths == "shortest":
        examples = replace(examples, problem=taking_any_shortest(examples.problem))
    device, method = next(network.parameters()).device, method_for_test(network, settings)
    in_float32 = options.precision == "float32" or arithmetic_for(settings, device) == "float32"
    needs_order = method.draws_in_tests or metrics or options.own_score
    may_share = device.type == "cpu" and in_float32 and not needs_order
    shares = shares_of(examples, network, settings) if may_share else [examples]
    networks = [network, *(with_same_weights(network) for _ in shares[1:])]
    test = Test(settings, method, options, metrics, len(shares), cancelled=Event())
    return [Tester(test, *own) for own in zip(networks, shares, strict=True)]


def _test_once(testers: list[Tester], first: int, iterations: int, most: int) -> tuple[Curve, bool]:
    """Return the scores, and whether a longer test, of up to `most`, might change them."""
    test = testers[0].test
    settings, method, options = test.settings, test.method, test.options
    last, limit = (method.iterations_possible(settings, count) for count in (iterations, most))
    tasks = [partial(tester.score, min(first, last), last, limit) for tester in testers]
    networks = [tester.network for tester in testers]
    with eval_mode(
        networks[0] if len(networks) == 1 else ModuleList(networks), settings, options.precision
    ):
        scorer, *others = in_threads(tasks, test.cancelled)
    for other in others:
        scorer.join(other)

    halts, stops_by_rule = settings.halting != "none", options.rule == "settled"
    changing = drifting = False
    if method.iterations_possible(settings, last + 1) != last:
        if halts and not stops_by_rule:
            changing = scorer.most_steps >= last  # Some example was cut off by the cap.
        else:
            changing = last == 1 or has_changed(np.concatenate(scorer.moves))
            is_wrong = np.concatenate(scorer.wrong) > 0
            drifting = may_still_change(np.concatenate(scorer.may_change), is_wrong)
    return scorer.curve(halts or stops_by_rule, changing), changing or drifting
