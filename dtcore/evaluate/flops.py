"""Count a net's FLOPs by running it under torch's `FlopCounterMode`.

That counts every multiplication and addition in matrix products, convolutions and attention. The
fast paths are switched off, so a count is the same on every device.

Large work is counted on the `meta` device, which takes no memory. Work that depends on the values
of its tensors, as halting does, has to be run for real, unless `may_run` forbids that.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from dtcore.build import attached_method, build_network
from dtcore.config import Settings
from dtcore.config.parts import method_of
from dtcore.data import Examples, sizes_in_epoch
from dtcore.devices import fast_paths
from dtcore.devices.seeding import seeded_with
from dtcore.devices.transfer import tensors
from dtcore.methods import Batch, Progressive, Unrolled
from dtcore.methods.progressive import Unroll
from dtcore.networks import Network
from dtcore.problems import problem_of

UNROLL_DRAWS, LOSS_DRAWS = 4000, 8
"""A mean is taken over this many unrolls of a built-in method, or whole losses of any other."""
SMALL_STATE, SMALL_UNROLL = 2**16, 2**20
"""Up to this many numbers in one state, or in all states of an unroll, a real run is quicker."""
META, CPU = torch.device("meta"), torch.device("cpu")

Count = TypeVar("Count")


class NeedsValuesError(Exception):
    """The net can be counted only by running it for real."""


class Passes(NamedTuple):
    """The FLOPs of a net's three methods. `step` and `read` are summed over the input's tokens."""

    start: float
    step: float
    read: float


_example_counts: dict[tuple[Settings, torch.Size], Passes] = {}
_update_counts: dict[tuple[Settings, int], tuple[float, float]] = {}


def of_an_example(settings: Settings, examples: Examples, *, may_run: bool = True) -> Passes:
    """Count the FLOPs on the first of the examples."""
    settings, example = _canonical(settings), tensors(examples[:1], CPU)[0]
    if (settings, example.shape) not in _example_counts:
        count = partial(_count_example, settings, example)
        is_small = example.numel() * settings.width <= SMALL_STATE
        _example_counts[settings, example.shape] = _on_best_device(count, is_small, may_run)
    return _example_counts[settings, example.shape]


def of_a_batch(network: Network, inputs: torch.Tensor) -> Passes:
    """Count the FLOPs on these inputs. Call it within `plain_kernels`."""
    with _counter() as start:
        state, context = network.start(inputs)
    tokens = network.tokens(context)
    with _counter() as step:
        state = network.step(state, tokens[0], 0)
    with _counter() as read:
        network.read(state)
    return Passes(
        start.get_total_flops(),
        step.get_total_flops() * len(tokens),
        read.get_total_flops() * len(tokens),
    )


def of_training(
    settings: Settings, steps: Sequence[float | None] = (), *, may_run: bool = True
) -> float:
    """Count the FLOPs of every update's loss and gradient, without validation or the optimizer.

    `steps` has each epoch's mean number of steps, which a net that halts needs. If it is given,
    only that many epochs are counted.
    """
    total, canonical = 0.0, _canonical(settings)
    for epoch, mean_steps in enumerate(steps or [None] * settings.epochs):
        for size, updates in Counter(sizes_in_epoch(settings, epoch)).items():
            fixed, per_step = _of_an_update(canonical, size, may_run)
            total += updates * (fixed + per_step * (mean_steps or 0))
    return total


@contextmanager
def plain_kernels() -> Iterator[None]:
    """Switch off fused kernels, both ours and torch's, because a counter cannot see into them."""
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


class _NoModules(nullcontext[None]):
    parents = ("Global",)


def _counter() -> FlopCounterMode:
    """Count in total only. The hooks that count by module make `autograd.grad` fail in a net."""
    counter = FlopCounterMode(display=False)
    counter.mod_tracker = _NoModules()  # type: ignore[assignment]
    return counter


def _canonical(settings: Settings) -> Settings:
    """Reset the settings that change no count, so that runs which differ in them share one."""
    fixed: dict[str, Any] = {"lr": 1e-3, "lr_factor": 1.0, "scheduler": "constant", "epochs": 1}
    fixed |= {"lr_milestones": (), "warmup_epochs": 0, "warmup_updates": 0, "weight_decay": 0.0}
    return replace(settings, seed=0, init_from=None, recompute=False, clip=None, ema=None, **fixed)


def _on_best_device(count: Callable[[torch.device], Count], is_small: bool, may_run: bool) -> Count:
    if not is_small:
        try:
            return count(META)
        except Exception as error:  # Reading a meta tensor's value raises errors of many kinds.
            if not may_run:
                raise NeedsValuesError from error
    return count(CPU)


def _count_example(settings: Settings, example: torch.Tensor, device: torch.device) -> Passes:
    with plain_kernels():
        # Gradients are on, which rules out torch's fused layers. The weights take none, so that no
        # state is saved.
        network = build_network(settings).to(device).eval().requires_grad_(False)
        two, one = (of_a_batch(network, torch.cat([example.to(device)] * n)) for n in (2, 1))
    return Passes(*np.subtract(two, one).tolist())  # This leaves out work on the weights alone.


def _of_an_update(settings: Settings, size: int, may_run: bool) -> tuple[float, float]:
    if (settings, size) not in _update_counts:
        count = partial(_count_update, settings, size)
        depth = method_of(settings).trained_depth(settings, size)
        is_small = depth * problem_of(settings).positions(size) * settings.width <= SMALL_UNROLL
        _update_counts[settings, size] = _on_best_device(count, is_small, may_run)
    return _update_counts[settings, size]


def _count_update(settings: Settings, size: int, device: torch.device) -> tuple[float, float]:
    """Return an update's mean FLOPs as a fixed amount, and an amount per step if the net halts."""
    problem = problem_of(settings)
    examples = Examples.whole(problem, problem.two_rows(size))

    def run(unroll: Unroll | None, copies: int = 1, seed: int = 0) -> tuple[float, float]:
        """Return the FLOPs of an update on copies of the two examples, and its mean steps."""
        network = build_network(settings).to(device)
        if unroll:
            vars(_unroller(network))["unroll"] = lambda batch: unroll
        inputs, targets = tensors(examples[np.tile([0, 1], copies)], CPU)
        batch = Batch(inputs.to(device), targets.to(device), np.random.PCG64(seed), size)
        with _counter() as counter:
            loss = attached_method(network).loss(network, batch)
            torch.autograd.backward(loss.total)
        return counter.get_total_flops(), float(loss.terms.get("steps", 1))

    with plain_kernels():
        if method := _unroller(build_network(settings)):
            batch = Batch(*tensors(examples, CPU), np.random.PCG64(0), size)
            n, k = np.mean([method.unroll(batch) for _ in range(UNROLL_DRAWS)], axis=0).tolist()
            unroll = Unroll(int(n), int(k))
            flops, steps = run(unroll)
            # FLOPs are linear in n and in k, so interpolate from the unroll that is rounded down.
            longer = ((n % 1, Unroll(int(n) + 1, int(k))), (k % 1, Unroll(int(n), int(k) + 1)))
            mean = flops + sum(share * (run(other)[0] - flops) for share, other in longer if share)
        else:
            unroll = None
            flops, steps = run(None)
            mean = float(np.mean([run(None, seed=seed)[0] for seed in range(LOSS_DRAWS)]))
        on_weights = 2 * flops - run(unroll, copies=2)[0]  # This does not grow with the batch.
        total = on_weights + (mean - on_weights) * settings.batch_size / 2
    if settings.halting == "none":
        return total, 0
    # The progressive term does not depend on the steps, so count those without it.
    if settings.alpha and (per_step := _count_update(settings.changed(alpha=0.0), size, device)[1]):
        return total - per_step * steps, per_step
    return 0, total / steps


def _unroller(network: Network) -> Progressive | Unrolled | None:
    """Find the method that draws the unrolls, which a halting method holds as a submodule."""
    return next((m for m in network.modules() if isinstance(m, Progressive | Unrolled)), None)
