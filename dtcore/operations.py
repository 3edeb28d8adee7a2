"""Counting a net's floating-point operations, by running it under torch's own counter.

That counts matrix products, convolutions and attention, each multiplication and each addition. The
fast paths are off, so a count is the net's own, and is the same on every device.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from dtcore.config import Settings
from dtcore.data import Examples, sizes_in_epoch
from dtcore.devices import seeded_with, tensors
from dtcore.kernels import fast_paths
from dtcore.methods import Batch, Progressive, Unrolled
from dtcore.methods.progressive import Unroll
from dtcore.problems import problem_of
from dtcore.run import build_network, carried_method

UNROLLS, LOSSES = 4000, 8
"""How many are drawn for a mean: of our methods' unrolls, and of another method's whole loss."""


class Passes(NamedTuple):
    """The operations of each part of a net on one example. The last two are on all its tokens."""

    start: float
    step: float
    read: float


_passes: dict[tuple[Settings, torch.Size], Passes] = {}


def of_an_example(settings: Settings, examples: Examples) -> Passes:
    first = tensors(examples[:1], torch.device("cpu"))[0]
    if (key := (plain := _as_counted(settings), first.shape)) not in _passes:
        _passes[key] = _of_inputs(plain, first)
    return _passes[key]


def _of_inputs(settings: Settings, one: torch.Tensor) -> Passes:
    def of_batch(size: int) -> np.ndarray[Any, Any]:
        inputs = torch.cat([one] * size)
        with _counter() as start:
            state, context = network.start(inputs)
        first, *others = network.tokens(context)
        with _counter() as step:
            state = network.step(state, first, 0)
        with _counter() as read:
            network.read(state)
        counts = [each.get_total_flops() for each in (start, step, read)]
        return np.array([counts[0], *(each * (1 + len(others)) for each in counts[1:])])

    with _plainly():
        # Its weights take no gradient, so no state is kept. torch's own fused layers stay off.
        network = build_network(settings).eval().requires_grad_(False)
        return Passes(*(of_batch(2) - of_batch(1)).tolist())  # Work on weights is no example's.


def of_training(settings: Settings, steps: Sequence[float | None] = ()) -> float:
    """Of every update's loss and gradient. Validation and the optimizer's step are left out.

    A net that halts needs the mean `steps` of each epoch. Given those, only they are counted.
    """
    total, plain = 0.0, _as_counted(settings)
    for epoch, taken in enumerate(steps or [None] * settings.epochs):
        for size, updates in Counter(sizes_in_epoch(settings, epoch)).items():
            fixed, each_step = _of_an_update(plain, size)
            total += updates * (fixed + each_step * (taken or 0))
    return total


def _as_counted(settings: Settings) -> Settings:
    """Runs that differ only in these cost the same, and are counted once."""
    rate: dict[str, Any] = {"lr": 1e-3, "lr_factor": 1.0, "scheduler": "constant", "epochs": 1}
    rate |= {"lr_milestones": (), "warmup_epochs": 0, "warmup_updates": 0, "weight_decay": 0.0}
    return replace(settings, seed=0, init_from=None, recompute=False, clip=None, ema=None, **rate)


@lru_cache(maxsize=256)
def _of_an_update(settings: Settings, size: int) -> tuple[float, float]:
    """The mean, and for a net that halts what each step that it takes adds to that."""
    problem = problem_of(settings)
    examples = Examples.whole(problem, problem.two_rows(size))

    def counted(unroll: Unroll | None, copies: int = 1, seed: int = 0) -> tuple[float, float]:
        network = build_network(settings)
        if unroll:
            vars(_unroller(network))["unroll"] = lambda batch: unroll
        some = tensors(examples[np.tile([0, 1], copies)], torch.device("cpu"))
        with _counter() as counter:
            loss = carried_method(network).loss(network, Batch(*some, np.random.PCG64(seed), size))
            torch.autograd.backward(loss.total)
        return counter.get_total_flops(), float(loss.terms.get("steps", 1))

    with _plainly():
        if method := _unroller(build_network(settings)):
            batch = Batch(*tensors(examples, torch.device("cpu")), np.random.PCG64(0), size)
            n, k = np.mean([method.unroll(batch) for _ in range(UNROLLS)], axis=0).tolist()
            usual = Unroll(int(n), int(k))
            least, steps = counted(usual)
            mean = _between(lambda unroll: counted(unroll)[0], least, n, k)
        else:
            usual, (least, steps) = None, counted(None)
            mean = float(np.mean([counted(None, seed=seed)[0] for seed in range(LOSSES)]))
        on_weights = 2 * least - counted(usual, copies=2)[0]
        whole = on_weights + (mean - on_weights) * settings.batch_size / 2
    if settings.halting == "none":
        return whole, 0
    halting = _of_an_update(settings.changed(alpha=0.0), size)[1] if settings.alpha else 0
    return (whole - halting * steps, halting) if halting else (0, whole / steps)


def _between(count: Callable[[Unroll], float], least: float, n: float, k: float) -> float:
    """The cost is linear in both parts of an unroll. `least` is that of the two rounded down."""
    whole = Unroll(int(n), int(k))
    longer = ((n % 1, whole._replace(n=whole.n + 1)), (k % 1, whole._replace(k=whole.k + 1)))
    return least + sum(share * (count(unroll) - least) for share, unroll in longer if share)


def _unroller(network: torch.nn.Module) -> Progressive | Unrolled | None:
    return next((m for m in network.modules() if isinstance(m, Progressive | Unrolled)), None)


def _counter() -> FlopCounterMode:
    return FlopCounterMode(display=False)


@contextmanager
def _plainly() -> Iterator[None]:
    """The counter cannot see into fused calls, whether ours or torch's."""
    was_fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            fast_paths.without(*fast_paths.ALL),
            torch.backends.mkldnn.flags(enabled=False),
            sdpa_kernel(SDPBackend.MATH),
            torch.enable_grad(),
            seeded_with(0),
        ):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_fused)
