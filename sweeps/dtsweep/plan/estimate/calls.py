"""Count how often a method calls the net in one update, by running its loss on a dummy net."""

import math
from collections import Counter
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.parts import method_of, part
from dtcore.devices.seeding import seeded_with
from dtcore.methods import ACT, Batch, Method, PonderNet, Progressive, Unrolled
from dtcore.methods.halting import HaltingUnit
from dtcore.methods.progressive import Unroll
from dtcore.methods.token_by_token import TokenByToken
from dtcore.networks import Network

USUAL_STEPS_ON_A_TOKEN = 5
UNROLL_DRAWS, EXAMPLES = 400, 16


class _DummyNet(Network):
    """A net that computes nothing, and counts the examples that each of its methods is given."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: Counter[str] = Counter()

    def start(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return inputs, inputs

    def step(self, state: Tensor, context: Tensor, done: int) -> Tensor:
        self.calls["step" if torch.is_grad_enabled() else "step without gradient"] += len(state)
        return state

    def read(self, state: Tensor) -> Tensor:
        self.calls["read"] += len(state)
        return state.expand(-1, 2, -1)


@lru_cache(maxsize=1024)
def calls_in_update(settings: Settings, *, longest: bool = False) -> tuple[float, float, float]:
    """Return one example's steps without gradient, steps with gradient, and reads, on one token.

    They are those of a typical update, or of the `longest`. A user's method may need its real net,
    so the built-in method that it extends stands in for it.
    """
    bases = (ACT, PonderNet, Unrolled, TokenByToken)
    base = next((base for base in bases if issubclass(method_of(settings), base)), Progressive)
    network, bits = _DummyNet(), torch.zeros(EXAMPLES, 1, 1)  # [batch, channels, positions]
    batch = Batch(bits, bits[:, 0].long(), np.random.PCG64(0))
    with seeded_with(0), torch.enable_grad():
        method = base(settings.changed(problem="prefix_sums", width=1))
        make_typical(method, batch, longest=longest)
        method.loss(network, batch)
    calls = {name: count / EXAMPLES for name, count in network.calls.items()}
    return calls.get("step without gradient", 0), calls["step"], calls["read"]


def make_typical(method: Method, batch: Batch, *, longest: bool = False) -> None:
    """Make every update take the mean unroll, or the `longest`, and halt as a trained net would."""
    for module in method.modules():
        if isinstance(module, Progressive | Unrolled):
            draws = [module.unroll(batch) for _ in range(UNROLL_DRAWS)]
            mean = Unroll(*map(round, np.mean(draws, axis=0)))
            unroll = max(draws, key=lambda draw: draw.k) if longest else mean
            vars(module)["unroll"] = lambda batch, unroll=unroll: unroll
        elif isinstance(module, HaltingUnit):  # An untrained unit would halt at once.
            steps = expected_steps(method.settings, method.settings.max_iters)
            module.requires_grad_(False).weight.zero_()
            module.bias.fill_(1 / (steps + 0.001)).logit_()


def expected_steps(settings: Settings, allowed: int) -> int:
    """Return how many of the `allowed` steps a trained net takes. Under halting it is a guess."""
    cap = settings.max_iters
    if settings.halting == "none":
        return int(method_of(settings).iterations_possible(settings, allowed))
    if settings.halting == "ponder":
        return min(allowed, cap, math.ceil(2 / float(settings.ponder_prior)))
    guess = USUAL_STEPS_ON_A_TOKEN if part("model", settings.model).reads_tokens else cap // 2
    return max(1, min(allowed, cap, round(float(settings.ponder_target or guess))))
