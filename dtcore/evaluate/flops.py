"""Counting a net's floating-point operations, by running it under torch's own counter.

That counts matrix products, convolutions and attention, each multiplication and each addition. The
fast paths are off, so a count is the net's own, and is the same on every device.

Large work is counted on the `meta` device, which takes no memory. If it depends on the values of
its tensors, as under halting, it is really run, unless `may_run` is false.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from dtcore.build import build_network, carried_method
from dtcore.config import Settings
from dtcore.config.parts import method_of
from dtcore.data import Examples, sizes_in_epoch
from dtcore.devices.seeding import seeded_with
from dtcore.devices.transfer import tensors
from dtcore.kernels import fast_paths
from dtcore.methods import Batch, Progressive, Unrolled
from dtcore.methods.progressive import Unroll
from dtcore.problems import problem_of

UNROLLS, LOSSES = 4000, 8
"""How many are drawn for a mean: of our methods' unrolls, and of another method's whole loss."""


META, CPU = torch.device("meta"), torch.device("cpu")
SMALL_STATE, SMALL_UNROLL = 2**16, 2**20
"""Up to so many numbers, in one state and in all of an unroll's, a real run is quicker."""
Count = TypeVar("Count")


class NeedsValuesError(Exception):
    """The net can be counted only by really running it."""


class Passes(NamedTuple):
    """The operations of each part of a net on one example. The last two are on all its tokens."""

    start: float
    step: float
    read: float


_passes: dict[tuple[Settings, torch.Size], Passes] = {}
_updates: dict[tuple[Settings, int], tuple[float, float]] = {}


def of_an_example(settings: Settings, examples: Examples, *, may_run: bool = True) -> Passes:
    first = tensors(examples[:1], CPU)[0]
    if (key := (plain := _as_counted(settings), first.shape)) not in _passes:
        count = partial(_of_inputs, plain, first)
        is_small = first.numel() * settings.width <= SMALL_STATE
        _passes[key] = count(CPU) if is_small else _without_memory(count, may_run)
    return _passes[key]


def _without_memory(count: Callable[[torch.device], Count], may_run: bool) -> Count:
    try:
        return count(META)
    except Exception as error:  # Reading a value that is not there raises many kinds.
        if not may_run:
            raise NeedsValuesError from error
    return count(CPU)


def _of_inputs(settings: Settings, one: torch.Tensor, device: torch.device) -> Passes:
    def of_batch(size: int) -> np.ndarray[Any, Any]:
        inputs = torch.cat([one.to(device)] * size)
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
        network = build_network(settings).to(device).eval().requires_grad_(False)
        return Passes(*(of_batch(2) - of_batch(1)).tolist())  # Work on weights is no example's.


def of_training(
    settings: Settings, steps: Sequence[float | None] = (), *, may_run: bool = True
) -> float:
    """Of every update's loss and gradient. Validation and the optimizer's step are left out.

    A net that halts needs the mean `steps` of each epoch. Given those, only they are counted.
    """
    total, plain = 0.0, _as_counted(settings)
    for epoch, taken in enumerate(steps or [None] * settings.epochs):
        for size, updates in Counter(sizes_in_epoch(settings, epoch)).items():
            fixed, each_step = _update_counted_once(plain, size, may_run)
            total += updates * (fixed + each_step * (taken or 0))
    return total


def _as_counted(settings: Settings) -> Settings:
    """Runs that differ only in these cost the same, and are counted once."""
    rate: dict[str, Any] = {"lr": 1e-3, "lr_factor": 1.0, "scheduler": "constant", "epochs": 1}
    rate |= {"lr_milestones": (), "warmup_epochs": 0, "warmup_updates": 0, "weight_decay": 0.0}
    return replace(settings, seed=0, init_from=None, recompute=False, clip=None, ema=None, **rate)


def _update_counted_once(settings: Settings, size: int, may_run: bool) -> tuple[float, float]:
    if (settings, size) not in _updates:
        count = partial(_of_an_update, settings, size)
        states = problem_of(settings).positions(size) * method_of(settings).trained_depth(
            settings, size
        )
        is_small = states * settings.width <= SMALL_UNROLL
        _updates[settings, size] = count(CPU) if is_small else _without_memory(count, may_run)
    return _updates[settings, size]


def _of_an_update(settings: Settings, size: int, device: torch.device) -> tuple[float, float]:
    """The mean, and for a net that halts what each step that it takes adds to that."""
    problem = problem_of(settings)
    examples = Examples.whole(problem, problem.two_rows(size))

    def counted(unroll: Unroll | None, copies: int = 1, seed: int = 0) -> tuple[float, float]:
        network = build_network(settings).to(device)
        if unroll:
            vars(_unroller(network))["unroll"] = lambda batch: unroll
        some = [each.to(device) for each in tensors(examples[np.tile([0, 1], copies)], CPU)]
        with _counter() as counter:
            loss = carried_method(network).loss(
                network, Batch(some[0], some[1], np.random.PCG64(seed), size)
            )
            torch.autograd.backward(loss.total)
        return counter.get_total_flops(), float(loss.terms.get("steps", 1))

    with _plainly():
        if method := _unroller(build_network(settings)):
            batch = Batch(*tensors(examples, CPU), np.random.PCG64(0), size)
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
    halting = _of_an_update(settings.changed(alpha=0.0), size, device)[1] if settings.alpha else 0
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
