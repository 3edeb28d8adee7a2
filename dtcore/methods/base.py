"""What training and evaluation ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import torch
from numpy.random import BitGenerator
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.config.declaration import About, inheritable
from dtcore.config.parts import part
from dtcore.config.settings import Part
from dtcore.methods import targets
from dtcore.networks import Network
from dtcore.networks.states import State
from dtcore.problems import SequenceProblem, problem_of
from dtcore.results.records import Epoch

SMOOTHING = About(
    "The share of each target that is spread evenly over the classes.", ge=0, le=1, added=True
)


class Batch(NamedTuple):
    inputs: Tensor
    targets: Tensor
    stream: BitGenerator
    """The source of the method's random choices."""
    size: int | None = None
    """In training, the difficulty that its examples were made at."""


class Loss(NamedTuple):
    total: Tensor
    terms: Mapping[str, Tensor] = {}
    """Named parts of it, or other numbers. The history gets each one's mean over the epoch."""


class Answer(NamedTuple):
    """A batch's output at one iteration. It is valid only until the next one is asked for."""

    logits: Tensor
    steps: Tensor
    """How many were taken on each token, `[batch, tokens]`."""


class Method(Part, nn.Module, ABC):
    """It may own layers, which are trained with the net, and keep state between updates."""

    halting: ClassVar[str] = "none"
    """The value of that setting which chooses it. Unless it is `none`, an iteration is a cap."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Values for the settings of parts, which replace the problem's."""

    @inheritable
    def __init__(self, settings: Settings, label_smoothing: Annotated[float, SMOOTHING] = 0.0):
        super().__init__()
        self.settings, self._problem = settings, problem_of(settings)
        self._smoothing, self._in_tokens = (
            label_smoothing,
            isinstance(self._problem, SequenceProblem),
        )

    @abstractmethod
    def loss(self, network: Network, batch: Batch) -> Loss: ...

    @abstractmethod
    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        """The answers at iterations `first` to `last`. They may end once nothing can change."""

    def start(self, network: Network, batch: Batch) -> tuple[State, State]:
        """The state and the context that an unroll begins with."""
        return network.start(batch.inputs)

    def extra_terms(
        self, states: list[State], logits: Tensor, batch: Batch
    ) -> Mapping[str, Tensor]:
        """For a subclass: named terms to add to the loss, from an unroll's states and its end."""
        return {}

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        """The mean over scored positions, which for real targets is of the squared error.

        For a sequence, as Graves has it, it is the mean of each example's sum.
        """
        losses = targets.losses(self._problem, logits, batch.targets, self._smoothing)
        scored = self._problem.counted_positions(batch.inputs, batch.targets)
        if scored is None:
            return losses.mean()
        return (losses * scored).sum() / (len(logits) if self._in_tokens else scored.sum())

    def is_right(self, logits: Tensor, batch: Batch) -> Tensor:
        """For each example, whether every scored position is."""
        predicted = self._problem.predict(logits.detach(), batch.inputs)
        wrong = self._problem.wrong_positions(predicted, batch.inputs, batch.targets)
        return ~targets.by_example(wrong).any(dim=1)

    @property
    def adds_terms(self) -> bool:
        return type(self).extra_terms is not Method.extra_terms

    def with_extra_terms(
        self, loss: Tensor, states: list[State], logits: Tensor, batch: Batch
    ) -> Loss:
        terms = {
            name: term.mean() for name, term in self.extra_terms(states, logits, batch).items()
        }
        return Loss(sum(terms.values(), loss), terms)

    def begin_epoch(self, history: Sequence[Epoch]) -> None:
        """Called with the epochs that are done."""

    def end_epoch(self) -> dict[str, float]:
        """Columns of the history that describe the method's state."""
        return {}

    def draws_in_an_update(self, size: int) -> int:
        """How many numbers `loss` takes from the stream of a batch of this size."""
        return 2

    @classmethod
    def follows_epochs(cls, settings: Settings) -> bool:
        """Whether what it does in an epoch depends on how many there are to be."""
        return False

    @classmethod
    def trained_depth(cls, settings: Settings, size: int) -> int:
        """The iterations that it trains examples of this size for, and validates them at."""
        return settings.max_iters

    @classmethod
    def only_depth(cls, settings: Settings, size: int) -> int | None:
        """The iteration at which the net is taught to answer such examples, if it has only one."""
        return None

    @classmethod
    def iterations_possible(cls, settings: Settings, wanted: int) -> int:
        """How many of these iterations the net can take on a token."""
        return wanted if part("model", settings.model).iterates else min(wanted, settings.max_iters)


def joined(by_token: Sequence[Tensor]) -> Tensor:
    """The logits of successive tokens, as those of the whole input."""
    return torch.cat(list(by_token), dim=2) if len(by_token) > 1 else by_token[0]
