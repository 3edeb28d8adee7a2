"""Each piece of work as the plain loop does it and as dtsweep does, on the same batches."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.everything.made_up import chess_rows
from benchmarks.plain.authors import authors_accuracy, authors_update
from benchmarks.plain.nets import PlainNet, plain_net
from dtcore.build import build_network
from dtcore.config import Settings
from dtcore.config.settings import Precision
from dtcore.data import Examples, generate
from dtcore.devices import fast_paths
from dtcore.devices.precision import has_bfloat16
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.kernels.replay import replayed
from dtcore.methods.base import Batch
from dtcore.methods.progressive import Unroll
from dtcore.networks import Network
from dtcore.problems import PROBLEMS
from dtcore.train.update import Update
from dtsweep.plan.estimate.cost import flops_per_position

LEARNING_RATE = 1e-4
Work = Callable[[], object]
"""Work is timed from outside, unless it returns a `Took`."""


class Took(NamedTuple):
    seconds: float
    validating: float = 0
    """How many of the seconds went on validation, where that is known."""


class Race(NamedTuple):
    title: str
    contestants: dict[str, Work]
    """They include `plain`, and `compiled`, which compiles when it is first called."""
    multiplications: float = 0
    """How many dtsweep would make with direct convolutions, and without skipping any tile."""
    saving: int = 1
    """How many times fewer Winograd's convolution makes."""
    note: str = ""


def examples_for(settings: Settings, size: int, count: int) -> Examples:
    """Generate examples. For chess, they are made up."""
    if settings.problem != "chess":
        return generate(settings.problem, size, count)
    return Examples.whole(PROBLEMS["chess"], chess_rows(count))


def precisions(device: torch.device) -> list[Precision]:
    return ["float32", "bfloat16"] if has_bfloat16(device) else ["float32"]


def training(settings: Settings, updates: int, device: torch.device) -> Race:
    inputs, targets = tensors(
        examples_for(settings, settings.train_data, settings.batch_size), device
    )
    inputs, stream = inputs.contiguous(), np.random.PCG64(0)
    unrolls = [Unroll.draw(settings.max_iters, stream) for _ in range(updates)]

    def all_updates(update: Callable[[Batch], object]) -> None:
        batch = Batch(inputs, targets, np.random.PCG64(0))  # So it draws the same unrolls.
        for _ in unrolls:
            update(batch)

    def all_plainly(net: PlainNet) -> Work:
        update = partial(authors_update, net, plain_optimizer(net, settings), inputs, targets)
        return lambda: list(map(update, unrolls))

    nets = peers(build_network(settings).to(device), settings)
    contestants = {name: all_plainly(net) for name, net in nets.items()}
    for precision in precisions(device):
        variant = replace(settings, precision=precision)
        update = Update(build_network(variant).to(device), variant)
        update.rates.set(LEARNING_RATE)
        contestants[precision] = partial(all_updates, replayed(update, 10**6))

    step, head = (flops / 2 for flops in flops_per_position(settings))
    full = 3 * (settings.max_iters * step + head)  # Forward, and twice that backward.
    costs = (
        3 * (k * step + head) + (n * step if settings.alpha == 1 else full) for n, k in unrolls
    )
    title = f"{settings.problem}, width {settings.width}, batch {settings.batch_size}"
    saving = 2 ** PROBLEMS[settings.problem].dimensions
    return Race(f"{updates} updates, {title}", contestants, targets.numel() * sum(costs), saving)


def evaluation(
    network: Network, settings: Settings, examples: Examples, iterations: int, title: str
) -> Race:
    """`no skipping` is float32 with every tile convolved, as for a net that never converges."""
    device = next(network.parameters()).device
    inputs, targets = tensors(examples, device)
    contestants: dict[str, Work] = {
        name: partial(authors_accuracy, net, inputs.contiguous(), targets, iterations)
        for name, net in peers(network, settings, frozen=True).items()
    }
    for precision in precisions(device):
        variant = replace(settings, precision=precision)
        test = partial(evaluate, network, variant, examples, iterations, precision="trained")
        contestants[precision] = test
    if device.type == "cpu":
        without_skipping = fast_paths.without("converged tiles")
        contestants["no skipping"] = without_skipping(contestants["float32"])
    total = targets.numel() * iterations * sum(flops_per_position(settings)) / 2
    title = f"{title}, width {settings.width}, {iterations} iterations"
    return Race(title, contestants, total, 2**examples.problem.dimensions)


def peers(network: Network, settings: Settings, frozen: bool = False) -> dict[str, PlainNet]:
    plain, other = (plain_net(network, settings) for _ in range(2))
    return {"plain": plain, "compiled": other.compiled(frozen=frozen)}


def plain_optimizer(net: PlainNet, settings: Settings) -> torch.optim.Optimizer:
    if settings.optimizer == "sgd":
        return torch.optim.SGD(
            net.parameters(), LEARNING_RATE, 0.9, weight_decay=settings.weight_decay
        )
    return torch.optim.Adam(net.parameters(), LEARNING_RATE, weight_decay=settings.weight_decay)
