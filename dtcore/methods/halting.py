"""What ACT and PonderNet share: a unit that decides when an example stops, and their answers.

A maze is a sequence of one token. An example that halts leaves the batch, so nothing more is
computed for it.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from types import MappingProxyType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.config.declaration import About, SettingError, inheritable
from dtcore.config.parts import part
from dtcore.methods.base import Answer, Batch, Method, joined
from dtcore.methods.progressive import Alpha, Progressive
from dtcore.networks import Network
from dtcore.networks.states import State, map_state
from dtcore.results.records import Epoch

TAU = About("The time penalty: the weight of the ponder cost.", ge=0)
TAU_START = About(
    "The first epoch's penalty, which moves geometrically to `tau` in the last.", gt=0
)
BIAS = About("The halting unit's initial bias.", ge=-100, le=100)
READS = About(
    "The state's `mean` over positions, or the position that is `least` finished.", added=True
)
UNSHARED = About("Other weights for the steps after a token's first.", affects=("net",))


class Step(NamedTuple):
    """One step on a token. Each field has an entry for each example that took it."""

    rows: Tensor
    """Their places in the batch."""
    state: State
    weight: Tensor
    remainder: Tensor
    """1 less the halting outputs of the steps before."""
    ends: Tensor


class Mixture(NamedTuple):
    """A batch's logits mixed over its steps, and N and N + R as `[batch, tokens]`, 0 on padding."""

    logits: Tensor
    steps: Tensor
    ponder: Tensor
    states: list[State]
    """For a method that adds terms: before and after each step. One that has halted stays."""


class HaltingUnit(nn.Module):
    """A sigmoid of the state's features, in float32 whatever the precision."""

    def __init__(self, width: int, bias: float) -> None:
        super().__init__()
        bound = 1 / math.sqrt(width)
        self.weight = nn.Parameter(torch.empty(width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.tensor(float(bias)))

    def forward(self, features: Tensor) -> Tensor:
        return ((features * self.weight).sum(dim=1) + self.bias).sigmoid()

    def of_least_finished(self, channels: Tensor, mask: Tensor | None) -> Tensor:
        """A soft minimum of the positions' logits, so that a single one can hold a halt back.

        It only watches the state. A net that may shape the state for it halts too soon.
        """
        logits = (channels.detach() * self.weight[:, None]).sum(dim=1) + self.bias
        logits = logits if mask is None else logits.masked_fill(mask == 0, math.inf)
        return (-(-logits).logsumexp(dim=1)).sigmoid()


class Halting(Method):
    title: ClassVar[str]
    defaults = MappingProxyType({"alpha": 0.0})
    sampled = True
    """Whether an example stops at a drawn step, as opposed to mixing its steps."""
    _epsilon = 0.0

    @inheritable
    def __init__(
        self,
        settings: Settings,
        alpha: Alpha = 0.0,
        tau: Annotated[float, TAU] = 0.01,
        tau_start: Annotated[float | None, TAU_START] = None,
        halting_bias: Annotated[float, BIAS] = 1.0,
        halting_reads: Annotated[Literal["mean", "least"], READS] = "mean",
        unshared_steps: Annotated[bool, UNSHARED] = False,  # The net reads this one.
    ) -> None:
        super().__init__(settings)
        if not part("model", settings.model).iterates:
            cause = f"is {self.halting}, but a {settings.model} net cannot iterate."
            raise SettingError("halting", f"{cause} Use model: dt.")
        self.progressive = Progressive(settings, alpha=alpha)
        if alpha == 1:
            cause = f"is 1, which leaves {self.title} no answer to learn from."
            raise SettingError("alpha", f"{cause} Use less than 1, or halting: none.")
        if halting_reads == "least" and self._in_tokens:
            cause = f"is least, but the state of {settings.model} has no positions."
            raise SettingError("halting_reads", f"{cause} Use mean.")
        self._alpha, self._reads, self._taus, self.tau = alpha, halting_reads, (tau_start, tau), tau
        self.halting_unit = HaltingUnit(settings.width, halting_bias)

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        constant = settings.tau_start == settings.tau or settings.epochs == 1
        return {"tau_start": None} if constant else {}

    @classmethod
    def follows_epochs(cls, settings: Settings) -> bool:
        moves = settings.tau_start not in (None, settings.tau)
        return moves and "tau_start" not in cls.idle_settings(settings)

    def begin_epoch(self, history: Sequence[Epoch]) -> None:
        (first, self.tau), epochs = self._taus, self.settings.epochs
        if first is not None and len(history) + 1 < epochs:
            progress = len(history) / (epochs - 1)
            self.tau = first ** (1 - progress) * self.tau**progress

    def end_epoch(self) -> dict[str, float]:
        return {"tau": self.tau}

    def thresholds(self, batch: Batch) -> Tensor:
        """For each token, `[batch, tokens]`, how little must be left of 1 for it to halt.

        To stop at a uniform threshold is to draw a step, with its mean-field weight as its chance.
        """
        inputs, shape = batch.inputs, self._problem.present(batch.inputs).shape
        if not self.sampled:
            return torch.full(shape, self._epsilon, device=inputs.device)
        draws = inputs.new_tensor(batch.stream.random_raw(shape) / 2**64, dtype=torch.float32)
        return draws.clamp(min=self._epsilon)

    def draws_in_an_update(self, size: int) -> int:
        tokens = self._problem.positions(size) if self._in_tokens else 1
        return super().draws_in_an_update(size) + self.sampled * self.settings.batch_size * tokens

    def mix(self, network: Network, batch: Batch, threshold: Tensor, cap: int) -> Mixture:
        """Ponder on every token in turn, and hand the next one the mixed state."""
        problem, inputs, size = self._problem, batch.inputs, len(batch.inputs)
        present, scored = problem.present(inputs), problem.counted_positions(inputs, batch.targets)
        state, context = network.start(inputs)
        tokens, logits, steps, remainders = network.tokens(context), [], [], []
        states = [state]
        for index, token in enumerate(tokens):
            rows = present[:, index].nonzero()[:, 0]
            each = list(self.ponder(network, rows, state, token, scored, threshold[:, index], cap))
            for step in each if self.adds_terms and torch.is_grad_enabled() else ():
                states.append(map_state(partial(_put, rows=step.rows), states[-1], step.state))
            taken = Step(*(map_state(_joined, *field) for field in zip(*each, strict=True)))
            logits.append(_sum(network.read(taken.state), taken.weight, taken.rows, size))
            remainders.append(_sum(taken.remainder, taken.ends, taken.rows, size))
            steps.append(taken.rows.bincount(minlength=size))
            if index + 1 < len(tokens):
                state = map_state(
                    partial(_sum, weights=taken.weight, rows=taken.rows, size=size), taken.state
                )
        counts = torch.stack(steps, dim=1)
        ponder = counts + torch.stack(remainders, dim=1)
        return Mixture(joined(logits), counts, ponder, states)

    def ponder(
        self,
        network: Network,
        going: Tensor,
        state: State,
        context: State,
        scored: Tensor | None,
        threshold: Tensor,
        cap: int,
    ) -> Iterator[Step]:
        """The steps that the rows `going` of a batch take on one token."""
        left, rows = (
            torch.ones_like(threshold),
            torch.arange(len(threshold), device=threshold.device),
        )
        for done in range(cap):
            if len(going) < len(rows):
                kept = partial(torch.index_select, dim=0, index=going)
                rows, state, context, left, threshold = (
                    map_state(kept, each) for each in (rows, state, context, left, threshold)
                )
                scored = None if scored is None else scored.index_select(0, going)
            state = network.iterate(state, context, done)
            output = self.share(network, state, scored, left)
            remainder, left = left, left - output
            ends = left <= threshold if done + 1 < cap else torch.ones_like(left, dtype=torch.bool)
            weight = torch.where(ends, remainder, output)
            if self.sampled:  # The last step's value, with the mix's gradient.
                weight = weight - weight.detach() + ends
            yield Step(rows, state, weight, remainder, ends)
            if not len(going := (~ends).nonzero()[:, 0]):
                return

    def share(self, network: Network, state: State, scored: Tensor | None, left: Tensor) -> Tensor:
        """How much of each example's weight this step asks for. `left` is what it still has."""
        if self._reads == "least":
            return self.halting_unit.of_least_finished(*network.by_position(state, scored))
        output: Tensor = self.halting_unit(network.features(state, scored))
        return output

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        by_cap = self._of_sequences if self._in_tokens else self._of_one_token
        return by_cap(network, batch, self.thresholds(batch), first, last)

    def _of_one_token(
        self, network: Network, batch: Batch, threshold: Tensor, first: int, last: int
    ) -> Iterator[Answer]:
        """One pass gives every cap: a cap hands the step all the weight that is not yet spent."""
        inputs, size = batch.inputs, len(batch.inputs)
        scored = self._problem.counted_positions(inputs, batch.targets)
        everyone = torch.arange(size, device=inputs.device)
        each = self.ponder(network, everyone, *network.start(inputs), scored, threshold[:, 0], last)
        unspent, steps = threshold.new_ones(size), threshold.new_zeros(size, 1)
        for cap, (rows, state, weight, _, ends) in enumerate(each, start=1):
            logits = network.read(state)
            if cap == 1:
                mixed = torch.zeros_like(logits)
            steps[rows] = cap
            if cap >= first or ends.all():
                yield Answer(mixed.index_add(0, rows, _weighed(logits, unspent[rows])), steps)
            mixed.index_add_(0, rows, _weighed(logits, weight))
            unspent[rows] -= weight

    def _of_sequences(
        self, network: Network, batch: Batch, threshold: Tensor, first: int, last: int
    ) -> Iterator[Answer]:
        """A cap changes the state that later tokens get, so examples that met it start again."""
        logits, steps, *_ = self.mix(network, batch, threshold, first)
        yield Answer(logits, steps)
        for cap in range(first + 1, last + 1):
            if not (cut := steps.amax(dim=1) == cap - 1).any():
                return
            again = Batch(batch.inputs[cut], batch.targets[cut], batch.stream)
            logits[cut], steps[cut], *_ = self.mix(network, again, threshold[cut], cap)
            yield Answer(logits, steps)


def _joined(*tensors: Tensor) -> Tensor:
    return torch.cat(tensors)


def _put(whole: Tensor, some: Tensor, rows: Tensor) -> Tensor:
    return whole.index_copy(0, rows, some.to(whole.dtype))


def _weighed(values: Tensor, weights: Tensor) -> Tensor:
    """Each example's values times its weight."""
    return values * weights.view(-1, *[1] * (values.dim() - 1))


def _sum(values: Tensor, weights: Tensor, rows: Tensor, size: int) -> Tensor:
    """Each example's weighted sum over the steps that it took."""
    terms = _weighed(values, weights)
    return terms.new_zeros(size, *terms.shape[1:]).index_add(0, rows, terms)
