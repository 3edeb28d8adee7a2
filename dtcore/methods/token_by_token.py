"""A recurrent net that reads a sequence, taking one step on each token."""

from collections.abc import Iterator

from dtcore.config import Settings
from dtcore.lazy import Network, Tensor, torch
from dtcore.methods.base import Answer, Batch, Loss, Method
from dtcore.models import model_of
from dtcore.problems import problem_of
from dtcore.states import State


class TokenByToken(Method):
    @classmethod
    def chosen_by(cls, settings: Settings) -> bool:
        return super().chosen_by(settings) and model_of(settings).reads_tokens

    def loss(self, network: Network, batch: Batch) -> Loss:
        batch.stream.random_raw(2)  # As many draws as an `Unroll`: all methods see the same data.
        states, logits = _read_tokens(network, batch.inputs)
        return self.with_extra_terms(self.cross_entropy(logits, batch), states, logits, batch)

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        """The sum over an example's scored outputs, averaged over the batch, as Graves has it."""
        losses = torch.nn.functional.cross_entropy(
            logits, batch.targets, reduction="none", label_smoothing=self.settings.label_smoothing
        )
        scored = problem_of(self.settings).scored(batch.inputs)
        return (losses if scored is None else losses * scored).sum() / len(logits)

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        steps = problem_of(self.settings).present(batch.inputs).long()
        yield Answer(_read_tokens(network, batch.inputs)[1], steps)

    def ignores(self) -> dict[str, str]:
        return {"max_iters": "on a net that takes one step"}

    def depth(self, iterations: int) -> int:
        return 1


def _read_tokens(network: Network, inputs: Tensor) -> tuple[list[State], Tensor]:
    state, context = network.start(inputs)
    states, logits = [state], []
    for token in network.tokens(context):
        states.append(network.iterate(states[-1], token, 0))
        logits.append(network.read(states[-1]))
    return states, torch.cat(logits, dim=2)
