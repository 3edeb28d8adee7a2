"""The base class of all methods: what training and evaluation need from one."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol

import torch
from numpy.random import PCG64, BitGenerator
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.config.declaration import About, inheritable
from dtcore.config.parts import part
from dtcore.config.settings import Part
from dtcore.methods.targets import as_stablemax, by_example, position_losses
from dtcore.networks import Network
from dtcore.networks.states import State
from dtcore.problems import SequenceProblem, problem_of
from dtcore.results.records import Epoch

SMOOTHING = About(
    "The share of each target that is spread evenly over the classes.", ge=0, le=1, added=True
)
STABLEMAX = About(
    "In the loss, let a logit weigh `1 + v` or `1 / (1 - v)`, not `exp(v)`.", added=True
)


class Whole(NamedTuple):
    """A batch that is trained on in parts, and what the method found out about all of it."""

    inputs: Tensor
    targets: Tensor
    facts: dict[str, Any]

    def part(self, rows: range, batch: "Batch") -> "Batch":
        inputs, targets = self.inputs[rows.start : rows.stop], self.targets[rows.start : rows.stop]
        return batch._replace(inputs=inputs, targets=targets, whole=self, first_row=rows.start)


class Batch(NamedTuple):
    inputs: Tensor
    targets: Tensor
    stream: BitGenerator
    """The generator for the method's random choices. Fresh training examples come from it too."""
    size: int | None = None
    """In training, the size of the batch's examples."""
    whole: Whole | None = None
    """For a micro-batch, the batch that it is a part of, from `first_row` on."""
    first_row: int = 0

    @property
    def rows(self) -> slice:
        return slice(self.first_row, self.first_row + len(self.inputs))

    def divisor(self, name: str, own_count: Tensor) -> Tensor:
        """Return what to divide a sum by, so that the parts' means average to the whole's mean."""
        if self.whole is None:
            return own_count
        whole_count: Tensor = self.whole.facts[name]
        return whole_count * (len(self.inputs) / len(self.whole.inputs))

    def with_separate_stream(self) -> "Batch":
        """Return the batch with a generator whose draws do not change the later examples."""
        return self._replace(stream=PCG64(copy.copy(self.stream).random_raw()))


class AddUp(Protocol):
    def __call__(
        self, whole: Whole, measure: Callable[[Batch], Tensor], at_once: bool = False
    ) -> Tensor:
        """Sum `measure` over all the parts, or take it `at_once`. Its side effects are undone."""


class Loss(NamedTuple):
    total: Tensor
    terms: Mapping[str, Tensor] = {}
    """Named terms of the loss, or other numbers. The history records their means over an epoch."""


class Answer(NamedTuple):
    """A batch's output at one iteration. Asking for the next answer may overwrite its tensors."""

    logits: Tensor
    steps: Tensor
    """The number of steps taken on each token, `[batch, tokens]`."""


class Method(Part, nn.Module, ABC):
    """A method may have layers, which are trained with the net, and state between updates."""

    halting: ClassVar[str] = "none"
    """The `halting` setting that selects this method. With halting, iterations cap the steps."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Default settings, which take precedence over the problem's."""

    @property
    def draws_in_tests(self) -> bool:
        """Whether `answers` takes random numbers from the batch's stream."""
        return False

    @inheritable
    def __init__(
        self,
        settings: Settings,
        label_smoothing: Annotated[float, SMOOTHING] = 0.0,
        stablemax: Annotated[bool, STABLEMAX] = False,
    ) -> None:
        super().__init__()
        self.settings, self._smoothing, self._stablemax = settings, label_smoothing, stablemax
        self._problem = problem_of(settings)
        self._is_sequence = isinstance(self._problem, SequenceProblem)

    @abstractmethod
    def loss(self, network: Network, batch: Batch) -> Loss: ...

    @abstractmethod
    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        """Yield the answers at iterations `first` to `last`, or until none can change any more."""

    def start(self, network: Network, batch: Batch) -> tuple[State, State]:
        """Return the state and the context that an unroll begins with."""
        return network.start(batch.inputs)

    def survey(self, network: Network, batch: Batch, add_up: AddUp) -> Whole:
        """Before a batch is trained on in parts, find what their losses must know of all of it."""
        facts = {"tokens": self._problem.present(batch.inputs).sum()}
        if (scored := self._problem.counted_positions(batch.inputs, batch.targets)) is not None:
            facts["scored"] = scored.sum()
        return Whole(batch.inputs, batch.targets, facts)

    def carried(self) -> tuple[Tensor, ...]:
        """Return what is kept of a batch for the next update. Other workers' rows are still 0."""
        return ()

    def extra_terms(
        self, states: list[State], logits: Tensor, batch: Batch
    ) -> Mapping[str, Tensor]:
        """Override this to add named terms to the loss, from an unroll's states and last logits."""
        return {}

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        """Return the mean loss over scored positions. Real targets use the squared error.

        A sequence's positions are summed, and the mean is over examples, as in Graves (2016).
        """
        losses = self._position_losses(logits, batch.targets)
        scored = self._problem.counted_positions(batch.inputs, batch.targets)
        if scored is None:
            return losses.mean()
        count = len(logits) if self._is_sequence else batch.divisor("scored", scored.sum())
        return (losses * scored).sum() / count

    def _position_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self._stablemax and self._problem.tolerance is None:
            logits = as_stablemax(logits)
        return position_losses(self._problem, logits, targets, self._smoothing)

    def is_right(self, logits: Tensor, batch: Batch) -> Tensor:
        """Return, for each example, whether every scored position is right."""
        predicted = self._problem.predict(logits.detach(), batch.inputs)
        wrong = self._problem.wrong_positions(predicted, batch.inputs, batch.targets)
        return ~by_example(wrong).any(dim=1)

    @property
    def _has_extra_terms(self) -> bool:
        return type(self).extra_terms is not Method.extra_terms

    def with_extra_terms(
        self, loss: Tensor, states: list[State], logits: Tensor, batch: Batch
    ) -> Loss:
        if not self._has_extra_terms:
            return Loss(loss)
        terms = self.extra_terms(states, logits, batch.with_separate_stream())
        means = {name: term.mean() for name, term in terms.items()}
        return Loss(sum(means.values(), loss), means)

    def begin_epoch(self, history: Sequence[Epoch]) -> None:
        """Prepare for the next epoch, given the finished ones."""

    def end_epoch(self) -> dict[str, float]:
        """Return columns for the history that describe the method's state."""
        return {}

    @classmethod
    def depends_on_total_epochs(cls, settings: Settings) -> bool:
        """Return whether an epoch's training depends on the total number of epochs."""
        return False

    @classmethod
    def trained_depth(cls, settings: Settings, size: int) -> int:
        """Return the number of iterations at which this size is trained and validated."""
        return settings.max_iters

    @classmethod
    def only_answer_depth(cls, settings: Settings, size: int) -> int | None:
        """If the net is trained to answer this size at just one iteration, return that one."""
        return None

    @classmethod
    def iterations_possible(cls, settings: Settings, requested: int) -> int:
        """Return how many of the requested iterations the net can take on a token."""
        iterates = part("model", settings.model).iterates
        return requested if iterates else min(requested, settings.max_iters)


def run_steps(net: Network, state: State, context: State, span: range, every: bool) -> list[State]:
    """Run the iterations in `span`. Return the state after `every` one, or only the final state."""
    if not every:
        return [net.advance(state, context, span.start, len(span))]
    states = [state]
    for done in span:
        states.append(net.iterate(states[-1], context, done))
    return states[1:]


def join_tokens(logits_by_token: Sequence[Tensor]) -> Tensor:
    if len(logits_by_token) == 1:
        return logits_by_token[0]
    return torch.cat(list(logits_by_token), dim=2)
