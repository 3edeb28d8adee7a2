"""The tests and the probes, each on one batch. They return the curve that dtsweep returns."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.plain.halting import ponder, steps_on
from benchmarks.plain.nets import PlainNet, Recurrent
from dtcore.config.evaluation import EvaluationOptions, ProbeOptions, Restarts


def advance(net: PlainNet, state: Any, context: Tensor, iterations: int) -> Any:
    for _ in range(iterations):
        state = net.step(state, context)
    return state


def wrong_counts(net: PlainNet, logits: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
    wrong = net.problem.wrong_positions(net.problem.predict(logits, inputs), inputs, targets)
    return wrong.flatten(1).sum(dim=1)


def solved(net: PlainNet, logits: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
    return wrong_counts(net, logits, inputs, targets) == 0


@torch.no_grad()
def wrong_at_the_end(net: PlainNet, inputs: Tensor, targets: Tensor, iterations: int) -> Tensor:
    if net.settings.halting != "none":
        logits = ponder(net, inputs, iterations, _draws(net, inputs)).logits
    elif isinstance(net, Recurrent):
        logits = net.read_all_tokens(inputs)
    else:
        logits = net.read(advance(net, *net.start(inputs), iterations))
    return wrong_counts(net, logits, inputs, targets)


@torch.no_grad()
def position_accuracies(
    net: PlainNet, inputs: Tensor, targets: Tensor, iterations: int, options: EvaluationOptions
) -> list[float]:
    """Return the share of right positions at each iteration, until no answer can change."""
    if options.restarts:
        curve = _with_restarts(net, inputs, targets, iterations, options.restarts)
    elif options.rule == "settled":
        curve = _until_settled(net, inputs, targets, iterations, options)
    elif net.settings.halting != "none":
        has_tokens = isinstance(net, Recurrent) and inputs.shape[2] > 1
        curve = (_by_cap_on_sequences if has_tokens else _by_cap)(net, inputs, targets, iterations)
    elif isinstance(net, Recurrent):
        curve = [wrong_at_the_end(net, inputs, targets, 1)]
    else:
        (state, context), curve = net.start(inputs), []
        for _ in range(iterations):
            state = net.step(state, context)
            curve.append(wrong_counts(net, net.read(state), inputs, targets))
    scored = net.problem.scored(inputs)
    positions = targets.numel() if scored is None else int(scored.sum())
    return [1 - int(wrong.sum()) / positions for wrong in curve]


def _draws(net: PlainNet, inputs: Tensor) -> Tensor | None:
    if net.settings.halting != "ponder":
        return None
    shape = net.problem.present(inputs).shape
    return torch.from_numpy(np.random.PCG64(0).random_raw(shape) / 2**64).float()


def _by_cap(net: PlainNet, inputs: Tensor, targets: Tensor, iterations: int) -> list[Tensor]:
    """With one token, one pass gives the answer under every cap on the steps."""
    first, context = net.start(inputs)
    is_vector, draws = isinstance(net, Recurrent), _draws(net, inputs)
    left, running = torch.ones(len(inputs)), torch.ones(len(inputs), dtype=torch.bool)
    mixed, curve = torch.zeros(()), []
    for state, output in steps_on(net, first, context[0] if is_vector else context, iterations):
        logits = net.read(state)[:, :, None] if is_vector else net.read(state)
        shape = -1, *[1] * (logits.dim() - 1)
        rest = left * running if draws is None else running
        curve.append(wrong_counts(net, mixed + rest.view(shape) * logits, inputs, targets))
        if draws is None:
            halts = running & (left - output <= net.settings.epsilon)
            weight, left = torch.where(halts, left, output) * running, left - output
        else:
            left = left * (1 - output)
            weight = halts = running & (left <= draws[:, 0])
        mixed, running = mixed + weight.view(shape) * logits, running & ~halts
        if not running.any():
            break
    return curve


def _by_cap_on_sequences(
    net: PlainNet, inputs: Tensor, targets: Tensor, iterations: int
) -> list[Tensor]:
    """A cap changes the state that later tokens get, so each cap takes a pass."""
    curve = []
    for cap in range(1, iterations + 1):
        logits, _, reached_cap = ponder(net, inputs, cap, _draws(net, inputs))
        curve.append(wrong_counts(net, logits, inputs, targets))
        if not reached_cap:
            break
    return curve


def _until_settled(
    net: PlainNet, inputs: Tensor, targets: Tensor, iterations: int, options: EvaluationOptions
) -> list[Tensor]:
    (state, context), curve, previous = net.start(inputs), [], None
    unchanged_for, wrong = torch.zeros(2, len(inputs), dtype=torch.long)
    stopped = torch.zeros(len(inputs), dtype=torch.bool)
    for _ in range(iterations):
        state = net.step(state, context)
        logits = net.read(state)
        wrong = torch.where(stopped, wrong, wrong_counts(net, logits, inputs, targets))
        curve.append(wrong)
        answer = net.problem.predict(logits, inputs)
        if previous is not None:
            unchanged_for = (unchanged_for + 1) * (answer == previous).flatten(1).all(dim=1)
        is_sure = logits.softmax(dim=1).amax(dim=1).flatten(1).amin(dim=1) >= options.confidence
        stopped, previous = stopped | (is_sure & (unchanged_for >= options.patience)), answer
        if stopped.all():
            break
    return curve


def _with_restarts(
    net: PlainNet, inputs: Tensor, targets: Tensor, iterations: int, restarts: Restarts
) -> list[Tensor]:
    """The most confident run gives the answer. Its noise is torch's, and so not dtsweep's."""
    top = torch.zeros(iterations, len(inputs))
    wrong = torch.zeros_like(top, dtype=torch.long)
    for _ in range(restarts.count):
        state, context = net.start(inputs)
        state = state + restarts.noise * torch.randn_like(state)
        for done in range(iterations):
            state = net.step(state, context)
            logits = net.read(state)
            confidence = logits.softmax(dim=1).amax(dim=1).flatten(1).mean(dim=1)
            counts = wrong_counts(net, logits, inputs, targets)
            wrong[done] = torch.where(confidence > top[done], counts, wrong[done])
            top[done] = top[done].maximum(confidence)
    return list(wrong)


@torch.no_grad()
def probed(net: PlainNet, inputs: Tensor, targets: Tensor, options: ProbeOptions) -> list[float]:
    """Return the first of the probe's metrics."""
    state, context = net.start(inputs)
    last, after, readings = options.iterations, options.after or 0, []
    if options.kind == "alignment":
        final = advance(net, state, context, last)
        again = advance(net, final.roll(1, dims=0), context, last)
        return [torch.cosine_similarity(final.flatten(1), again.flatten(1)).mean().item()]
    if options.kind == "bit_flip":
        return _bit_flips(net, inputs, targets, advance(net, state, context, after), last - after)
    for done in range(last):
        before = torch.zeros_like(state) if options.kind == "perturb" and done == after else state
        state = net.step(before, context)
        if options.kind == "perturb":
            readings.append(solved(net, net.read(state), inputs, targets).float().mean().item())
        else:
            readings.append((state - before).flatten(1).norm(dim=1).mean().item())
    return readings


def _bit_flips(
    net: PlainNet, inputs: Tensor, targets: Tensor, reached: Tensor, most: int
) -> list[float]:
    """Return the mean iterations to recover from a flip of each bit, for prefix sums."""
    was_solved, means = solved(net, net.read(reached), inputs, targets), []
    for bit in range(inputs.shape[2]):
        flipped, new_targets, state = inputs.clone(), targets.clone(), reached
        flipped[:, :, bit] *= -1
        new_targets[:, bit:] ^= 1
        taken, context = torch.zeros(len(inputs)), net.start(flipped)[1]
        for number in range(1, most + 1):
            state = net.step(state, context)
            is_right = solved(net, net.read(state), flipped, new_targets)
            taken[was_solved & (taken == 0) & is_right] = number
            if (taken[was_solved] > 0).all():
                break
        means.append(taken[taken > 0].mean().item())
    return means
