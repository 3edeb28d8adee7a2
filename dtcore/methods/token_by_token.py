"""The method of a plain recurrent net, which takes one step on each token of a sequence."""

from collections.abc import Iterator

import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.declaration import inheritable
from dtcore.methods.base import Answer, Batch, Loss, Method
from dtcore.methods.progressive import Alpha, require_zero_alpha
from dtcore.networks import Network
from dtcore.networks.fast_path_hook import has_fast_path
from dtcore.networks.states import State


class TokenByToken(Method):
    @inheritable
    def __init__(self, settings: Settings, alpha: Alpha = 0.0) -> None:
        super().__init__(settings)
        require_zero_alpha(alpha, settings)

    def loss(self, network: Network, batch: Batch) -> Loss:
        batch.stream.random_raw(2)  # Draw as `Unroll` does, so all methods see the same data.
        states, logits = self.read_tokens(network, batch.inputs)
        return self.with_extra_terms(self.cross_entropy(logits, batch), states, logits, batch)

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        steps = self._problem.present(batch.inputs).long()
        yield Answer(self.read_tokens(network, batch.inputs)[1], steps)

    @has_fast_path
    def read_tokens(self, network: Network, inputs: Tensor) -> tuple[list[State], Tensor]:
        """Return every state, for `extra_terms`, and the logits of all the tokens."""
        state, context = network.start(inputs)
        states, logits = [state], []
        for token in network.tokens(context):
            states.append(network.iterate(states[-1], token, 0))
            logits.append(network.read(states[-1]))
        return states, torch.cat(logits, dim=2)

    @classmethod
    def unused_settings(cls, settings: Settings) -> dict[str, str]:
        return {"max_iters": "on a net that takes one step"}

    @classmethod
    def iterations_possible(cls, settings: Settings, requested: int) -> int:
        return 1
