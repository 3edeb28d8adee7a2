"""A loss at a depth that is drawn for each batch, as looped transformers are trained.

An unroll is a head start without gradient, then `depth` iterations, of which only the last
`gradient_steps` have gradient, so memory need not grow with the depth. With `carry`, an unroll is
one segment of a longer one, which continues in the next update.
"""

import math
from collections.abc import Iterator
from types import MappingProxyType
from typing import Annotated, Literal

import numpy as np
import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.declaration import About, SettingError, inheritable
from dtcore.config.parts import part
from dtcore.devices.transfer import to_device
from dtcore.methods.base import AddUp, Answer, Batch, Loss, Method, Whole, join_tokens, run_steps
from dtcore.methods.halt_head import HaltHead, fewest_segments, halt_loss
from dtcore.methods.progressive import Unroll
from dtcore.methods.slots import Slots
from dtcore.networks import Network
from dtcore.networks.states import State, map_state, select_rows, tensors_of
from dtcore.problems import SizedProblem

Depth = Literal["fixed", "size", "uniform", "poisson"]
DEPTH = About("`max_iters`, the batch's size, or drawn from 1 to `max_iters` or around it.")
HEAD_START = About("First run up to this many times the depth, without gradient.", ge=0, le=1000)
GRADIENT_STEPS = About("Only the last so many iterations have gradient. `null` is all.", ge=1)
SUPERVISE = About("Take the loss at the `last` iteration, or at `all` that have gradient.")
STATE_NOISE = About("The deviation of noise in the first state, in training and in tests.", ge=0)
CARRY = About("Keep each example and its state for the next update, until it is right.")
SEGMENTS = About("With `carry`, the most updates that an example stays for.", ge=1, le=100_000)
HALT_HEAD = About("Learn to tell a right answer. Under `carry`, that ends an example.", added=True)
LOG_SIGMA = 0.5
"""Under `poisson`, the standard deviation of the log of the Poisson mean (Geiping et al. 2025)."""


class Unrolled(Method):
    defaults = MappingProxyType({"alpha": 0.0})

    @inheritable
    def __init__(
        self,
        settings: Settings,
        depth: Annotated[Depth, DEPTH] = "fixed",
        head_start: Annotated[float, HEAD_START] = 0.0,
        gradient_steps: Annotated[int | None, GRADIENT_STEPS] = None,
        supervise: Annotated[Literal["last", "all"], SUPERVISE] = "last",
        state_noise: Annotated[float, STATE_NOISE] = 0.0,
        carry: Annotated[bool, CARRY] = False,
        segments: Annotated[int, SEGMENTS] = 16,
        halt_head: Annotated[bool, HALT_HEAD] = False,
    ) -> None:
        super().__init__(settings)
        if depth == "size" and not isinstance(self._problem, SizedProblem):
            cause = f"is size, but the problem {settings.problem} has no sizes."
            raise SettingError("depth", f"{cause} Choose another depth.")
        self._depth, self._head_start, self._gradient_steps = depth, head_start, gradient_steps
        self._supervise_all, self._noise = supervise == "all", state_noise
        self.slots = Slots(segments) if carry else None
        self.halt_head = HaltHead(settings.width) if halt_head else None

    def unroll(self, batch: Batch) -> Unroll:
        """Always take two numbers from the stream, so that all arms see the same data."""
        depth_draw, head_start_draw = batch.stream.random_raw(2).tolist()
        depth = _nominal_depth(self.settings, batch.size or self.settings.train_data)
        if self._depth == "uniform":
            depth = 1 + depth_draw % depth
        elif self._depth == "poisson":
            random = np.random.RandomState(depth_draw % 2**32)  # The same in every numpy version.
            mean = random.lognormal(math.log(depth) - LOG_SIGMA**2 / 2, LOG_SIGMA)
            depth = 1 + random.poisson(mean)
        head_start = head_start_draw % (math.floor(self._head_start * depth) + 1)
        total = self.iterations_possible(self.settings, head_start + depth)
        with_gradient = min(depth, total, self._gradient_steps or depth)
        return Unroll(total - with_gradient, with_gradient)

    def loss(self, network: Network, batch: Batch) -> Loss:
        unroll = self.unroll(batch)
        slots = self.slots if self.training else None
        if slots and not batch.whole:  # `survey` fills a batch before it is split.
            batch = slots.fill(batch)
        state, context = self.start(network, batch)
        if slots:
            state = slots.state(batch, state)
        states, logits = self._run(network, state, context, unroll, self._supervise_all)
        halt = self.halt_logit(network, states[-1], batch.inputs) if self.halt_head else None
        if slots:
            with torch.no_grad():
                self._carry(slots, batch.with_separate_stream(), states[-1], logits[-1], halt)
        mean = torch.stack([self.cross_entropy(output, batch) for output in logits]).mean()
        loss = self.with_extra_terms(mean, states, logits[-1], batch)
        if halt is None:
            return loss
        term = halt_loss(halt, self.is_right(logits[-1], batch))
        return Loss(loss.total + term, {**loss.terms, "halt": term})

    def halt_logit(self, network: Network, state: State, inputs: Tensor) -> Tensor:
        """Return, for each example, the halt head's logit that the state's answer is right."""
        assert self.halt_head
        logit: Tensor = self.halt_head(network.features(state, self._problem.scored(inputs)))
        return logit

    def _carry(
        self, slots: Slots, batch: Batch, state: State, logits: Tensor, halt: Tensor | None
    ) -> None:
        if halt is None:
            finished = self.is_finished(state, logits, batch)
        else:
            fewest = fewest_segments(batch, slots.max_segments)
            finished = (halt > 0) & (fewest <= slots.segments_before(batch) + 1)
        slots.carry(batch, state, finished)

    def survey(self, network: Network, batch: Batch, add_up: AddUp) -> Whole:
        whole = super().survey(network, self.slots.fill(batch) if self.slots else batch, add_up)
        if self._noise:
            # A state for the whole batch, so that its noise is drawn in the same order.
            first_state = network.start(whole.inputs)[0]
            whole.facts["noise"] = map_state(torch.randn_like, first_state)
        return whole

    def carried(self) -> tuple[Tensor, ...]:
        coming = self.slots.coming if self.slots else None
        return (*tensors_of(coming.state), coming.segments) if coming else ()

    @property
    def draws_in_tests(self) -> bool:
        return self._noise > 0

    def is_finished(self, state: State, logits: Tensor, batch: Batch) -> Tensor:
        """Under `carry` with no `halt_head`, return which examples leave the batch."""
        return self.is_right(logits, batch)

    def start(self, network: Network, batch: Batch) -> tuple[State, State]:
        """Add noise. A test seeds it for each example, so that batching does not change it."""
        state, context = network.start(batch.inputs)
        if not self._noise:
            return state, context
        if self.training:
            if batch.whole:
                noise = select_rows(batch.whole.facts["noise"], batch.rows)
            else:
                noise = map_state(torch.randn_like, state)
            return map_state(lambda x, drawn: x + self._noise * drawn, state, noise), context
        seeds = batch.stream.random_raw(len(batch.inputs)).tolist()
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]

        def add_noise(tensor: Tensor) -> Tensor:
            noise = torch.stack([torch.randn(tensor.shape[1:], generator=g) for g in generators])
            return tensor + self._noise * to_device(noise, tensor.device).to(tensor.dtype)

        return map_state(add_noise, state), context

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        present = self._problem.present(batch.inputs).long()
        state, context = self.start(network, batch)
        if self._is_sequence:  # The depth changes what later tokens get, so each needs a new pass.
            for depth in range(first, last + 1):
                _, (logits,) = self._run(network, state, context, Unroll(0, depth), False)
                yield Answer(logits, depth * present)
            return
        state = network.advance(state, context, 0, first - 1)
        for done in range(first - 1, last):
            state = network.step(state, context, done)
            yield Answer(network.read(state), (done + 1) * present)

    def _run(
        self, network: Network, state: State, context: State, unroll: Unroll, read_all: bool
    ) -> tuple[list[State], list[Tensor]]:
        """Return the states that have gradient, and the logits of all of them or of the last."""
        n, k = unroll
        states, logits_by_token = list[State](), []
        for token in network.tokens(context):
            if n:
                with torch.no_grad():
                    state = network.advance(state, token, 0, n)
                torch.clear_autocast_cache()  # Weights cast without a graph would get no gradient.
            every = read_all or self._has_extra_terms
            later_states = run_steps(network, state, token, range(n, n + k), every)
            states += [state, *later_states]
            state = states[-1]
            logits_by_token.append(list(map(network.read, later_states if read_all else [state])))
        return states, [join_tokens(logits) for logits in zip(*logits_by_token, strict=True)]

    @classmethod
    def trained_depth(cls, settings: Settings, size: int) -> int:
        """Segments add up, except on a sequence, where each is another pass over the tokens."""
        adds_up = settings.carry and not part("model", settings.model).reads_tokens
        return _nominal_depth(settings, size) * (int(settings.segments) if adds_up else 1)

    @classmethod
    def only_answer_depth(cls, settings: Settings, size: int) -> int | None:
        """Head starts and carried states train a net to answer at later iterations too."""
        trained_to_continue = settings.head_start or settings.carry
        return size if settings.depth == "size" and not trained_to_continue else None

    @classmethod
    def unused_settings(cls, settings: Settings) -> dict[str, str]:
        unused = {}
        by_size = settings.depth == "size" and part("model", settings.model).iterates
        if by_size and not settings.lr_throttle:
            unused["max_iters"] = "under `depth: size`"
        if not settings.carry:
            unused["segments"] = "without `carry`"
        return unused


def _nominal_depth(settings: Settings, size: int) -> int:
    return size if settings.depth == "size" else settings.max_iters
