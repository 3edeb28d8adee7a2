"""What training, evaluation and planning ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from numpy.random import BitGenerator

from dtcore.config import Mistake, Settings
from dtcore.lazy import Network, Tensor
from dtcore.models import model_of
from dtcore.results import Epoch
from dtcore.states import State

WITH_GRADIENT = 4
"""The time of an iteration that is also run backward, in forward ones. Small nets take over 3."""


class Batch(NamedTuple):
    inputs: Tensor
    targets: Tensor
    stream: BitGenerator
    """The source of the method's random choices."""


class Loss(NamedTuple):
    total: Tensor
    terms: Mapping[str, Tensor] = {}
    """Named parts of it, or other numbers. The history gets each one's mean over the epoch."""


class Answer(NamedTuple):
    """A batch's output at one iteration. It is valid only until the next one is asked for."""

    logits: Tensor
    steps: Tensor
    """How many were taken on each token, `[batch, tokens]`."""


class Method(ABC):
    halting: ClassVar[str] = "none"
    """The value of that setting which chooses it."""
    own_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that not every method reads."""
    halts: ClassVar[bool] = False
    """Whether the net decides how many steps to take. An iteration is then a cap on them."""
    weight_sets = 1
    """2 where the steps after a token's first have weights of their own."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.model = settings, model_of(settings)

    @classmethod
    def chosen_by(cls, settings: Settings) -> bool:
        return settings.halting == cls.halting

    @abstractmethod
    def loss(self, network: Network, batch: Batch) -> Loss: ...

    @abstractmethod
    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        """The answers at iterations `first` to `last`. They may end once nothing can change."""

    def extra_terms(
        self, states: list[State], logits: Tensor, batch: Batch
    ) -> Mapping[str, Tensor]:
        """For a subclass: named terms to add to the loss, from an unroll's states and its end."""
        return {}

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

    def equip(self, network: Network) -> None:  # noqa: B027
        """Add the method's own layers to a new net."""

    def begin_epoch(self, history: Sequence[Epoch]) -> None:  # noqa: B027
        """Set any state from the history, which is all that a resumed run has."""

    def end_epoch(self) -> dict[str, float]:
        """Columns of the history that describe the method's state."""
        return {}

    def ignores(self) -> dict[str, str]:
        """Settings that are left out of a run's id, each with words to follow "has no effect"."""
        return {}

    @property
    def follows_epochs(self) -> bool:
        """Whether what it does in an epoch depends on how many there are to be."""
        return False

    def mistakes(self) -> Iterator[Mistake]:
        return iter(())

    def draws_in_an_update(self, size: int) -> int:
        """How many numbers `loss` takes from the stream of a batch of this size."""
        return 2

    def parameters(self) -> int:
        """How many numbers a built-in net learns under this method."""
        halting_unit = (self.settings.width + 1) * self.halts
        return self.model.parameters(self.settings, self.weight_sets) + halting_unit

    def depth(self, iterations: int) -> int:
        """How many of `iterations` the net can take on a token."""
        return iterations if self.model.iterates else min(iterations, self.settings.max_iters)

    def expected_steps(self, iterations: int) -> int:
        """How many of them it is likely to take, for estimates of time."""
        return self.depth(iterations)

    def update_cost(self, step: float, head: float) -> float:
        """The mean cost of an update, from those of an iteration and of the head."""
        return WITH_GRADIENT * (self.expected_steps(self.settings.max_iters) * step + head)

    def make_typical(self, network: Network) -> None:  # noqa: B027
        """Make every update of an untrained net cost about `update_cost`, so a few can be timed."""
