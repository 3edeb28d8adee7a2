"""What ACT and PonderNet share: a unit that decides when an example stops, and their answers.

A maze or a string counts as a sequence of one token. An example that halts leaves the batch, so
nothing more is computed for it.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from types import MappingProxyType
from typing import Annotated, Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from dtcore.config import Settings
from dtcore.config.declaration import About, SettingError, inheritable
from dtcore.config.parts import part
from dtcore.devices.transfer import to_device
from dtcore.methods.base import Answer, Batch, Method, join_tokens
from dtcore.methods.progressive import Alpha, Progressive
from dtcore.methods.targets import broadcast_like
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
    """One step on a token. Each field has an entry for each example that took the step."""

    rows: Tensor
    """The examples' indices in the batch."""
    state: State
    weight: Tensor
    remainder: Tensor
    """1 minus the halting outputs of the earlier steps."""
    halts: Tensor


class Mixture(NamedTuple):
    """A batch's logits, averaged over its steps with the halting weights."""

    logits: Tensor
    steps: Tensor
    """The paper's N, as `[batch, tokens]`, with 0 on padding."""
    ponder: Tensor
    """The paper's ponder cost N + R, in the same shape."""
    states: list[State]
    """For `extra_terms`: the first state and each later one. A halted example keeps its last."""


class HaltingUnit(nn.Module):
    """A sigmoid of a linear function of the state's features, always in float32."""

    def __init__(self, width: int, bias: float) -> None:
        super().__init__()
        bound = 1 / math.sqrt(width)
        self.weight = nn.Parameter(torch.empty(width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.tensor(float(bias)))

    def forward(self, features: Tensor) -> Tensor:
        return ((features * self.weight).sum(dim=1) + self.bias).sigmoid()

    def least_finished(self, channels: Tensor, mask: Tensor | None) -> Tensor:
        """Use a soft minimum of the positions' logits, so that any one position can delay a halt.

        The state is detached, because a net that can shape it for this unit halts too soon.
        """
        logits = (channels.detach() * self.weight[:, None]).sum(dim=1) + self.bias
        if mask is not None:
            logits = logits.masked_fill(mask == 0, math.inf)
        return (-(-logits).logsumexp(dim=1)).sigmoid()


class Halting(Method):
    defaults = MappingProxyType({"alpha": 0.0})
    sampled = True
    """Whether an example stops at a randomly drawn step, instead of averaging its steps."""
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
            cause = f"is 1, which leaves {type(self).__name__} no answer to learn from."
            raise SettingError("alpha", f"{cause} Use less than 1, or halting: none.")
        if halting_reads == "least" and self._is_sequence:
            cause = f"is least, but the state of {settings.model} has no positions."
            raise SettingError("halting_reads", f"{cause} Use mean.")
        self._alpha, self._halting_reads = alpha, halting_reads
        self._first_tau, self._last_tau, self.tau = tau_start, tau, tau
        self.halting_unit = HaltingUnit(settings.width, halting_bias)

    @property
    def draws_in_tests(self) -> bool:
        return self.sampled

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        is_constant = settings.tau_start == settings.tau or settings.epochs == 1
        return {"tau_start": None} if is_constant else {}

    @classmethod
    def depends_on_total_epochs(cls, settings: Settings) -> bool:
        tau_changes = settings.tau_start not in (None, settings.tau)
        return tau_changes and "tau_start" not in cls.unused_settings(settings)

    def begin_epoch(self, history: Sequence[Epoch]) -> None:
        self.tau = self._last_tau
        if self._first_tau is not None and len(history) + 1 < self.settings.epochs:
            progress = len(history) / (self.settings.epochs - 1)
            self.tau = self._first_tau ** (1 - progress) * self._last_tau**progress

    def end_epoch(self) -> dict[str, float]:
        return {"tau": self.tau}

    def thresholds(self, batch: Batch) -> Tensor:
        """Return `[batch, tokens]`. A token halts once its remaining weight falls to its threshold.

        A uniformly drawn threshold picks each step with a probability equal to its halting weight.
        """
        shape = self._problem.present(batch.inputs).shape
        if not self.sampled:
            return torch.full(shape, self._epsilon, device=batch.inputs.device)
        whole_shape = len((batch.whole or batch).inputs), shape[1]
        draws = torch.from_numpy(batch.stream.random_raw(whole_shape)[batch.rows] / 2**64).float()
        return to_device(draws.clamp(min=self._epsilon), batch.inputs.device)

    def mix(self, network: Network, batch: Batch, threshold: Tensor, cap: int) -> Mixture:
        """Ponder on each token in turn, and pass the weighted mean of its states to the next."""
        batch_size, present = len(batch.inputs), self._problem.present(batch.inputs)
        scored = self._problem.counted_positions(batch.inputs, batch.targets)
        state, context = network.start(batch.inputs)
        tokens, states = network.tokens(context), [state]
        logits, counts, remainders = [], [], []
        for index, token in enumerate(tokens):
            rows = present[:, index].nonzero()[:, 0]
            steps = list(self.ponder(network, rows, state, token, scored, threshold[:, index], cap))
            if self._has_extra_terms and torch.is_grad_enabled():
                for step in steps:
                    states.append(map_state(partial(_put, step.rows), states[-1], step.state))
            taken = Step(*(map_state(_concatenate, *field) for field in zip(*steps, strict=True)))
            sum_steps = partial(_sum_steps, taken.rows, batch_size)
            logits.append(sum_steps(taken.weight, network.read(taken.state)))
            remainders.append(sum_steps(taken.halts, taken.remainder))
            counts.append(sum_steps(torch.ones_like(taken.rows), torch.ones_like(taken.rows)))
            if index + 1 < len(tokens):
                state = map_state(partial(sum_steps, taken.weight), taken.state)
        step_counts = torch.stack(counts, dim=1)
        ponder_cost = step_counts + torch.stack(remainders, dim=1)
        return Mixture(join_tokens(logits), step_counts, ponder_cost, states)

    def ponder(
        self,
        network: Network,
        active: Tensor,
        state: State,
        context: State,
        scored: Tensor | None,
        threshold: Tensor,
        cap: int,
    ) -> Iterator[Step]:
        """Yield the steps that the `active` rows of a batch take on one token."""
        left = torch.ones_like(threshold)  # The weight that no step has taken yet.
        rows = torch.arange(len(threshold), device=threshold.device)
        for done in range(cap):
            if len(active) < len(rows):
                select = partial(torch.index_select, dim=0, index=active)
                state, context = map_state(select, state), map_state(select, context)
                rows, left, threshold = select(rows), select(left), select(threshold)
                scored = None if scored is None else select(scored)
            state = network.iterate(state, context, done)
            output = self.halting_output(network, state, scored, left)
            remainder, left = left, left - output
            halts = left <= threshold if done + 1 < cap else torch.ones_like(left, dtype=torch.bool)
            weight = torch.where(halts, remainder, output)
            if self.sampled:  # Straight-through: 1 at the last step, with the weight's gradient.
                weight = weight - weight.detach() + halts
            yield Step(rows, state, weight, remainder, halts)
            active = (~halts).nonzero()[:, 0]
            if not len(active):
                return

    def halting_output(
        self, network: Network, state: State, scored: Tensor | None, left: Tensor
    ) -> Tensor:
        """Return the weight that each example's step asks for, when `left` is still available."""
        if self._halting_reads == "least":
            return self.halting_unit.least_finished(*network.by_position(state, scored))
        output: Tensor = self.halting_unit(network.features(state, scored))
        return output

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        by_cap = self._sequence_answers if self._is_sequence else self._one_token_answers
        return by_cap(network, batch, self.thresholds(batch), first, last)

    def _one_token_answers(
        self, network: Network, batch: Batch, threshold: Tensor, first: int, last: int
    ) -> Iterator[Answer]:
        """One pass serves every cap, because a capped step just takes all the remaining weight."""
        inputs, batch_size = batch.inputs, len(batch.inputs)
        scored = self._problem.counted_positions(inputs, batch.targets)
        all_rows = torch.arange(batch_size, device=inputs.device)
        left, counts = threshold.new_ones(batch_size), threshold.new_zeros(batch_size, 1)
        state, context = network.start(inputs)
        steps = self.ponder(network, all_rows, state, context, scored, threshold[:, 0], last)
        for cap, (rows, state, weight, _, halts) in enumerate(steps, start=1):
            logits = network.read(state)
            if cap == 1:
                mixed = torch.zeros_like(logits)
            counts[rows] = cap
            if cap >= first or halts.all():
                rest = logits * broadcast_like(left[rows], logits)
                yield Answer(mixed.index_add(0, rows, rest), counts)
            mixed.index_add_(0, rows, logits * broadcast_like(weight, logits))
            left[rows] -= weight

    def _sequence_answers(
        self, network: Network, batch: Batch, threshold: Tensor, first: int, last: int
    ) -> Iterator[Answer]:
        """A cap changes the state that later tokens get, so examples that reached it run again."""
        logits, steps, *_ = self.mix(network, batch, threshold, first)
        yield Answer(logits, steps)
        for cap in range(first + 1, last + 1):
            capped = steps.amax(dim=1) == cap - 1
            if not capped.any():
                return
            again = Batch(batch.inputs[capped], batch.targets[capped], batch.stream)
            logits[capped], steps[capped], *_ = self.mix(network, again, threshold[capped], cap)
            yield Answer(logits, steps)


def _concatenate(*tensors: Tensor) -> Tensor:
    return torch.cat(tensors)


def _put(rows: Tensor, whole_batch: Tensor, values: Tensor) -> Tensor:
    return whole_batch.index_copy(0, rows, values.to(whole_batch.dtype))


def _sum_steps(rows: Tensor, batch_size: int, weights: Tensor, values: Tensor) -> Tensor:
    """Return each example's weighted sum over its steps. `rows` names the example of each step."""
    terms = values * broadcast_like(weights, values)
    return terms.new_zeros(batch_size, *terms.shape[1:]).index_add(0, rows, terms)
