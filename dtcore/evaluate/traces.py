"""A net's states and logits on some examples, at every iteration."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dtcore.build import method_for_test
from dtcore.config import Settings
from dtcore.data import Examples
from dtcore.devices.transfer import tensors
from dtcore.evaluate.eval_mode import eval_mode
from dtcore.methods import Batch
from dtcore.networks import Network
from dtcore.networks.states import State, map_state


class Trace(NamedTuple):
    inputs: Tensor
    targets: Tensor
    states: State
    """`[iterations, examples, ...]`, or a tuple of those where the net's state is one."""
    logits: Tensor
    """`[iterations, examples, classes, ...]`: the answers that a test scores."""


@torch.no_grad()
def trace(network: Network, settings: Settings, examples: Examples, iterations: int) -> Trace:
    """A sequence's state is that after its last token, with so many iterations on each."""
    method, given = method_for_test(network, settings), tensors(examples, torch.device("cpu"))
    last, states = method.iterations_possible(settings, iterations), []
    with eval_mode(network, settings, "float32"):
        answers = method.answers(network, Batch(*given, np.random.PCG64(0)), 1, last)
        logits = [answer.logits.clone() for answer in answers]
    with eval_mode(network, settings, "float32"):
        first, context = method.start(network, Batch(*given, np.random.PCG64(0)))
        state, tokens = first, network.tokens(context)
        for done in range(last):
            if len(tokens) == 1:
                state = network.step(state, tokens[0], done)
            else:
                state = first
                for token in tokens:
                    state = network.advance(state, token, 0, done + 1)
            states.append(map_state(torch.clone, state))
    logits += logits[-1:] * (last - len(logits))  # Every example had halted.
    return Trace(*given, map_state(lambda *own: torch.stack(own), *states), torch.stack(logits))
