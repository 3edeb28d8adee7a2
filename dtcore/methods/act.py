"""Adaptive Computation Time (Graves 2016), for any network. A maze is a sequence of one token.

The loss is `(1 - alpha) * full + tau * ponder + alpha * progressive`, where `full` reads the logits
mixed over the steps. An example that halts leaves the batch, so nothing more is computed for it.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from dtcore.config import Mistake, Settings
from dtcore.lazy import Network, Tensor, torch
from dtcore.methods.base import WITH_GRADIENT, Answer, Batch, Loss, Method
from dtcore.methods.progressive import Progressive
from dtcore.methods.token_by_token import TokenByToken
from dtcore.problems import problem_of
from dtcore.results import Epoch
from dtcore.states import State, each_part

PROPORTIONAL_GAIN, INTEGRAL_GAIN = 0.2, 1e-3
USUAL_STEPS_ON_A_TOKEN = 5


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


class ACT(Method):
    halting, title = "act", "ACT"
    own_settings: ClassVar[tuple[str, ...]] = (
        *("tau", "tau_start", "ponder_target", "epsilon"),
        *("halting_bias", "halting_reads", "sampled_halting", "unshared_steps"),
    )
    halts = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.weight_sets, self.tau = 1 + settings.unshared_steps, settings.tau
        self.progressive = Progressive(settings)
        self.sampled = settings.sampled_halting

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        plain = TokenByToken(self.settings) if self.model.reads_tokens else self.progressive
        return plain.cross_entropy(logits, batch)

    def equip(self, network: Network) -> None:
        network.add_halting_unit(self.settings.width, self.settings.halting_bias)

    def loss(self, network: Network, batch: Batch) -> Loss:
        alpha, unroll = self.settings.alpha, self.progressive.unroll(batch)
        mixed = self.mix(network, batch, self.thresholds(batch), self.settings.max_iters)
        steps = mixed.steps.sum() / mixed.steps.count_nonzero()
        loss = (1 - alpha) * self.cross_entropy(mixed.logits, batch)
        loss = loss + self.penalty(float(steps)) * mixed.ponder.sum(1).mean()
        if alpha > 0:
            loss = loss + self.progressive.both_terms(network, batch, unroll, full=0).total
        loss, terms = self.with_extra_terms(loss, mixed.states, mixed.logits, batch)
        return Loss(loss, {**terms, "steps": steps})

    def begin_epoch(self, history: Sequence[Epoch]) -> None:
        settings, self.tau = self.settings, self.settings.tau
        if settings.ponder_target is not None:
            self.tau = (history[-1].tau or 0.0) if history else 0.0
        elif settings.tau_start is not None and len(history) + 1 < settings.epochs:
            progress = len(history) / (settings.epochs - 1)
            self.tau = settings.tau_start ** (1 - progress) * settings.tau**progress

    def penalty(self, mean_steps: float) -> float:
        """With a target, tau is the multiplier of an augmented Lagrangian, and may be negative."""
        if (target := self.settings.ponder_target) is None:
            return self.tau
        excess = min(1.0, mean_steps / target - 1)
        self.tau += INTEGRAL_GAIN * excess
        return self.tau + PROPORTIONAL_GAIN * excess  # The multiplier alone makes the steps swing.

    def end_epoch(self) -> dict[str, float]:
        return {"tau": self.tau}

    def thresholds(self, batch: Batch) -> Tensor:
        """For each token, `[batch, tokens]`, how little must be left of 1 for it to halt.

        To stop at a uniform threshold is to draw a step, with its mean-field weight as its chance.
        """
        inputs, epsilon = batch.inputs, self.settings.epsilon * ("epsilon" in self.own_settings)
        shape = problem_of(self.settings).present(inputs).shape
        if not self.sampled:
            return inputs.new_full(shape, epsilon)
        return inputs.new_tensor(batch.stream.random_raw(shape) / 2**64).clamp(min=epsilon)

    def draws_in_an_update(self, size: int) -> int:
        tokens = problem_of(self.settings).positions(size) if self.model.reads_tokens else 1
        return super().draws_in_an_update(size) + self.sampled * self.settings.batch_size * tokens

    def mix(self, network: Network, batch: Batch, threshold: Tensor, cap: int) -> Mixture:
        """Ponder on every token in turn, and hand the next one the mixed state."""
        problem, inputs, size = problem_of(self.settings), batch.inputs, len(batch.inputs)
        present, scored = problem.present(inputs), problem.counted_positions(inputs, batch.targets)
        state, context = network.start(inputs)
        tokens, logits, steps, remainders = network.tokens(context), [], [], []
        states = [state]
        for index, token in enumerate(tokens):
            rows = present[:, index].nonzero()[:, 0]
            each = list(self.ponder(network, rows, state, token, scored, threshold[:, index], cap))
            for step in each if self.adds_terms and torch.is_grad_enabled() else ():
                states.append(each_part(partial(_put, rows=step.rows), states[-1], step.state))
            taken = Step(*(each_part(_joined, *field) for field in zip(*each, strict=True)))
            logits.append(_sum(network.read(taken.state), taken.weight, taken.rows, size))
            remainders.append(_sum(taken.remainder, taken.ends, taken.rows, size))
            steps.append(taken.rows.bincount(minlength=size))
            if index + 1 < len(tokens):
                state = each_part(
                    partial(_sum, weights=taken.weight, rows=taken.rows, size=size), taken.state
                )
        counts = torch.stack(steps, dim=1)
        ponder = counts + torch.stack(remainders, dim=1)
        return Mixture(torch.cat(logits, dim=2), counts, ponder, states)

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
                    each_part(kept, each) for each in (rows, state, context, left, threshold)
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
        if self.settings.halting_reads == "least":
            return network.halting_unit.of_least_finished(*network.by_position(state, scored))
        output: Tensor = network.halting_unit(network.features(state, scored))
        return output

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        by_cap = self._of_sequences if self.model.reads_tokens else self._of_one_token
        return by_cap(network, batch, self.thresholds(batch), first, last)

    def _of_one_token(
        self, network: Network, batch: Batch, threshold: Tensor, first: int, last: int
    ) -> Iterator[Answer]:
        """One pass gives every cap: a cap hands the step all the weight that is not yet spent."""
        inputs, size = batch.inputs, len(batch.inputs)
        scored = problem_of(self.settings).counted_positions(inputs, batch.targets)
        everyone = torch.arange(size, device=inputs.device)
        each = self.ponder(network, everyone, *network.start(inputs), scored, threshold[:, 0], last)
        unspent, steps = inputs.new_ones(size), inputs.new_zeros(size, 1)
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

    def ignores(self) -> dict[str, str]:
        replaced = () if self.settings.ponder_target is None else ("tau", "tau_start")
        return dict.fromkeys(replaced, "beside ponder_target. Keep one")

    @property
    def follows_epochs(self) -> bool:
        settings = self.settings
        return settings.ponder_target is None and settings.tau_start not in (None, settings.tau)

    def mistakes(self) -> Iterator[Mistake]:
        settings = self.settings
        if not self.model.iterates:
            yield (
                "halting",
                f"is {self.halting}, but a {settings.model} net cannot iterate. Use model: dt.",
            )
        elif settings.alpha == 1 and not self.model.reads_tokens:
            cause = f"is 1, which leaves {self.title} no answer to learn from."
            yield "alpha", f"{cause} Use less than 1, or halting: none."
        if settings.halting_reads == "least" and self.model.reads_tokens:
            cause = f"is least, but the state of {settings.model} has no positions."
            yield "halting_reads", f"{cause} Use mean."
        if (target := settings.ponder_target or 0) > settings.max_iters:
            cause = f"is {target:g}, but max_iters caps the steps at {settings.max_iters}."
            yield "ponder_target", f"{cause} Lower it, or raise the cap."

    def expected_steps(self, iterations: int) -> int:
        cap = self.settings.max_iters
        guess = USUAL_STEPS_ON_A_TOKEN if self.model.reads_tokens else cap // 2
        return max(1, min(iterations, cap, round(self.settings.ponder_target or guess)))

    def update_cost(self, step: float, head: float) -> float:
        mixing = WITH_GRADIENT * self.expected_steps(self.settings.max_iters) * (step + head)
        return mixing + (self.progressive.term_cost(step, head) if self.settings.alpha else 0)

    def make_typical(self, network: Network) -> None:
        self.progressive.make_typical(network)
        unit = network.halting_unit.requires_grad_(False)  # Untrained, it would halt at once.
        unit.weight.zero_()
        unit.bias.fill_(1 / (self.expected_steps(self.settings.max_iters) + 0.001)).logit_()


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
