"""Adaptive Computation Time (Graves 2016), for any network. A maze is a sequence of one token.

The loss is `(1 - alpha) * full + tau * ponder + alpha * progressive`, where `full` reads the logits
mixed over the steps. An example that halts leaves the batch, so nothing more is computed for it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dtcore.config import Mistake, Settings
from dtcore.lazy import Network, Tensor, torch
from dtcore.methods.base import WITH_GRADIENT, Answer, Batch, Loss, Method
from dtcore.methods.progressive import Progressive
from dtcore.methods.token_by_token import TokenByToken
from dtcore.problems import problem_of
from dtcore.results import Epoch

PROPORTIONAL_GAIN, INTEGRAL_GAIN = 0.2, 1e-3
USUAL_STEPS_ON_A_TOKEN = 5


class Step(NamedTuple):
    """One step on a token. Each field has an entry for each example that took it."""

    rows: Tensor
    """Their places in the batch."""
    state: Tensor
    weight: Tensor
    remainder: Tensor
    """1 less the halting outputs of the steps before."""
    ends: Tensor


class Mixture(NamedTuple):
    """A batch's logits mixed over its steps, and N and N + R as `[batch, tokens]`, 0 on padding."""

    logits: Tensor
    steps: Tensor
    ponder: Tensor


class ACT(Method):
    halting = "act"
    own_settings = (
        *("tau", "tau_start", "ponder_target", "epsilon"),
        *("halting_bias", "sampled_halting", "unshared_steps"),
    )
    halts = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.weight_sets, self.tau = 1 + settings.unshared_steps, settings.tau
        self.progressive = Progressive(settings)
        without_halting = TokenByToken(settings) if self.model.reads_tokens else self.progressive
        self.cross_entropy = without_halting.cross_entropy

    def equip(self, network: Network) -> None:
        network.add_halting_unit(self.settings.width, self.settings.halting_bias)

    def loss(self, network: Network, batch: Batch) -> Loss:
        alpha, unroll = self.settings.alpha, self.progressive.unroll(batch)
        mixed = self.mix(network, batch.inputs, self.thresholds(batch), self.settings.max_iters)
        steps = mixed.steps.sum() / mixed.steps.count_nonzero()
        loss = (1 - alpha) * self.cross_entropy(mixed.logits, batch)
        loss = loss + self.penalty(float(steps)) * mixed.ponder.sum(1).mean()
        if alpha > 0:
            loss = loss + self.progressive.terms(network, batch, unroll, full=0)
        return Loss(loss, {"steps": steps})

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
        inputs, epsilon = batch.inputs, self.settings.epsilon
        shape = problem_of(self.settings).present(inputs).shape
        if not self.settings.sampled_halting:
            return inputs.new_full(shape, epsilon)
        return inputs.new_tensor(batch.stream.random_raw(shape) / 2**64).clamp(min=epsilon)

    def mix(self, network: Network, inputs: Tensor, threshold: Tensor, cap: int) -> Mixture:
        """Ponder on every token in turn, and hand the next one the mixed state."""
        problem, size = problem_of(self.settings), len(inputs)
        present, scored = problem.present(inputs), problem.scored(inputs)
        state, context = network.start(inputs)
        tokens, logits, steps, remainders = network.tokens(context), [], [], []
        for index, token in enumerate(tokens):
            rows = present[:, index].nonzero()[:, 0]
            each = self.ponder(network, rows, state, token, scored, threshold[:, index], cap)
            taken = Step(*map(torch.cat, zip(*each, strict=True)))
            logits.append(_sum(network.read(taken.state), taken.weight, taken.rows, size))
            remainders.append(_sum(taken.remainder, taken.ends, taken.rows, size))
            steps.append(taken.rows.bincount(minlength=size))
            if index + 1 < len(tokens):
                state = _sum(taken.state, taken.weight, taken.rows, size)
        counts = torch.stack(steps, dim=1)
        return Mixture(torch.cat(logits, dim=2), counts, counts + torch.stack(remainders, dim=1))

    def ponder(
        self,
        network: Network,
        going: Tensor,
        state: Tensor,
        context: Tensor,
        scored: Tensor | None,
        threshold: Tensor,
        cap: int,
    ) -> Iterator[Step]:
        """The steps that the rows `going` of a batch take on one token."""
        left, rows = torch.ones_like(threshold), torch.arange(len(state), device=state.device)
        for done in range(cap):
            if len(going) < len(rows):
                rows, state, context, left, threshold = (
                    each.index_select(0, going) for each in (rows, state, context, left, threshold)
                )
                scored = None if scored is None else scored.index_select(0, going)
            state = network.iterate(state, context, done)
            output = network.halting_unit(network.features(state, scored))
            remainder, left = left, left - output
            ends = left <= threshold if done + 1 < cap else torch.ones_like(left, dtype=torch.bool)
            weight = torch.where(ends, remainder, output)
            if self.settings.sampled_halting:  # The last step's value, with the mix's gradient.
                weight = weight - weight.detach() + ends
            yield Step(rows, state, weight, remainder, ends)
            if not len(going := (~ends).nonzero()[:, 0]):
                return

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        by_cap = self._of_sequences if self.model.reads_tokens else self._of_one_token
        return by_cap(network, batch.inputs, self.thresholds(batch), first, last)

    def _of_one_token(
        self, network: Network, inputs: Tensor, threshold: Tensor, first: int, last: int
    ) -> Iterator[Answer]:
        """One pass gives every cap: a cap hands the step all the weight that is not yet spent."""
        size, scored = len(inputs), problem_of(self.settings).scored(inputs)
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
        self, network: Network, inputs: Tensor, threshold: Tensor, first: int, last: int
    ) -> Iterator[Answer]:
        """A cap changes the state that later tokens get, so examples that met it start again."""
        logits, steps, _ = self.mix(network, inputs, threshold, first)
        yield Answer(logits, steps)
        for cap in range(first + 1, last + 1):
            if not (cut := steps.amax(dim=1) == cap - 1).any():
                return
            logits[cut], steps[cut], _ = self.mix(network, inputs[cut], threshold[cut], cap)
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
            yield "halting", f"is act, but a {settings.model} net cannot iterate. Use model: dt."
        elif settings.alpha == 1 and not self.model.reads_tokens:
            cause = "is 1, which leaves ACT no answer to learn from."
            yield "alpha", f"{cause} Use less than 1, or halting: none."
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


def _weighed(values: Tensor, weights: Tensor) -> Tensor:
    """Each example's values times its weight."""
    return values * weights.view(-1, *[1] * (values.dim() - 1))


def _sum(values: Tensor, weights: Tensor, rows: Tensor, size: int) -> Tensor:
    """Each example's weighted sum over the steps that it took."""
    terms = _weighed(values, weights)
    return terms.new_zeros(size, *terms.shape[1:]).index_add(0, rows, terms)
