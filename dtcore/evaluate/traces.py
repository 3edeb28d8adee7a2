"""Records a net's states and logits on some examples, at every iteration."""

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
    """`[iterations, examples, ...]`, or a tuple of such tensors if the net's state is a tuple."""
    logits: Tensor
    """`[iterations, examples, classes, ...]`: the answers that a test scores."""


@torch.no_grad()
def trace(network: Network, settings: Settings, examples: Examples, iterations: int) -> Trace:
    """For a sequence, state i is the state after the last token, with i steps on each token."""
    method = method_for_test(network, settings)
    inputs, targets = tensors(examples, torch.device("cpu"))
    last = method.iterations_possible(settings, iterations)
    with eval_mode(network, settings, "float32"):
        answers = method.answers(network, Batch(inputs, targets, np.random.PCG64(0)), 1, last)
        logits = [answer.logits.clone() for answer in answers]
    logits += [logits[-1]] * (last - len(logits))  # The answers end once every example has halted.
    with eval_mode(network, settings, "float32"):  # Entering again repeats the same random numbers.
        first, context = method.start(network, Batch(inputs, targets, np.random.PCG64(0)))
        state, states, tokens = first, [], network.tokens(context)
        for done in range(last):
            if len(tokens) == 1:
                state = network.step(state, tokens[0], done)
            else:
                state = first
                for token in tokens:
                    state = network.advance(state, token, 0, done + 1)
            states.append(map_state(torch.clone, state))
    stacked = map_state(lambda *by_iteration: torch.stack(by_iteration), *states)
    return Trace(inputs, targets, stacked, torch.stack(logits))
