"""A loss at a depth that is drawn for each batch, as looped transformers are trained.

An unroll is a head start without gradient, and then the depth, of which the last `gradient_steps`
have gradient. Only those keep their states, so memory does not follow the depth. With `carry`, an
unroll is one segment of a longer one, which goes on in the next update.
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
from dtcore.methods.base import Answer, Batch, Loss, Method, joined
from dtcore.methods.progressive import Unroll
from dtcore.methods.slots import Slots
from dtcore.networks import Network
from dtcore.networks.states import State, map_state
from dtcore.problems import SizedProblem

Depth = Literal["fixed", "size", "uniform", "poisson"]
DEPTH = About("`max_iters`, the batch's size, or drawn from 1 to `max_iters` or around it.")
HEAD_START = About("First run up to this many times the depth, without gradient.", ge=0, le=1000)
GRADIENT_STEPS = About("Only the last so many iterations have gradient. `null` is all.", ge=1)
SUPERVISE = About("Take the loss at the `last` iteration, or at `all` that have gradient.")
STATE_NOISE = About("The deviation of noise in the first state, in training and in tests.", ge=0)
CARRY = About("Keep each example and its state for the next update, until it is right.")
SEGMENTS = About("With `carry`, the most updates that an example stays for.", ge=1, le=100_000)
LOG_SPREAD = 0.5
"""Under `poisson`, the deviation of the logarithm of the rate (Geiping et al. 2025)."""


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
    ) -> None:
        super().__init__(settings)
        if depth == "size" and not isinstance(self._problem, SizedProblem):
            raise SettingError(
                "depth", f"is size, but {settings.problem} has none. Choose another."
            )
        self._depth, self._head_start, self._gradient_steps = depth, head_start, gradient_steps
        self._every, self._noise = supervise == "all", state_noise
        self.slots = Slots(segments) if carry else None

    def unroll(self, batch: Batch) -> Unroll:
        """It takes two numbers from the stream whatever it draws, so all arms see the same data."""
        (first, second), settings = batch.stream.random_raw(2).tolist(), self.settings
        depth = _usual_depth(settings, batch.size or settings.train_data)
        if self._depth == "uniform":
            depth = 1 + first % depth
        elif self._depth == "poisson":
            draws = np.random.RandomState(first % 2**32)  # Its numbers are the same in every numpy.
            depth = 1 + draws.poisson(
                draws.lognormal(math.log(depth) - LOG_SPREAD**2 / 2, LOG_SPREAD)
            )
        head = second % (math.floor(self._head_start * depth) + 1)
        total = self.iterations_possible(settings, head + depth)
        learning = min(depth, total, self._gradient_steps or depth)
        return Unroll(total - learning, learning)

    def loss(self, network: Network, batch: Batch) -> Loss:
        slots, unroll = self.slots if self.training else None, self.unroll(batch)
        batch = slots.filled(batch) if slots else batch
        state, context = self.start(network, batch)
        begun = slots.state(batch, state) if slots else state, context
        states, answers = self._through(network, begun, unroll, self._every)
        if slots:
            with torch.no_grad():
                slots.keep(batch, states[-1], self.is_finished(states[-1], answers[-1], batch))
        loss = torch.stack([self.cross_entropy(each, batch) for each in answers]).mean()
        return self.with_extra_terms(loss, states, answers[-1], batch)

    def is_finished(self, state: State, logits: Tensor, batch: Batch) -> Tensor:
        """Under `carry`, which examples give up their places. A subclass may decide otherwise."""
        return self.is_right(logits, batch)

    def start(self, network: Network, batch: Batch) -> tuple[State, State]:
        """In a test, each example's noise is its own, so that it does not follow the batches."""
        state, context = network.start(batch.inputs)
        if not self._noise:
            return state, context
        if self.training:
            return map_state(lambda own: own + self._noise * torch.randn_like(own), state), context
        seeds = batch.stream.random_raw(len(batch.inputs)).tolist()
        sources = [torch.Generator().manual_seed(seed) for seed in seeds]

        def noisy(own: Tensor) -> Tensor:
            noise = torch.stack([torch.randn(own.shape[1:], generator=each) for each in sources])
            return own + self._noise * noise.to(own)

        return map_state(noisy, state), context

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        """In a sequence, a depth changes what later tokens get, so each is a pass of its own."""
        present, begun = self._problem.present(batch.inputs).long(), self.start(network, batch)
        if self._in_tokens:
            for depth in range(first, last + 1):
                _, (logits,) = self._through(network, begun, Unroll(0, depth), False)
                yield Answer(logits, depth * present)
            return
        state = network.advance(*begun, 0, first - 1)
        for done in range(first - 1, last):
            state = network.step(state, begun[1], done)
            yield Answer(network.read(state), (done + 1) * present)

    def _through(
        self, network: Network, begun: tuple[State, State], unroll: Unroll, every: bool
    ) -> tuple[list[State], list[Tensor]]:
        """The states that have gradient, and the logits at the last iteration or at `every` one."""
        (state, context), (silent, count) = begun, unroll
        states, by_token = list[State](), []
        for token in network.tokens(context):
            if silent:
                with torch.no_grad():
                    state = network.advance(state, token, 0, silent)
                torch.clear_autocast_cache()  # Weights that were cast without a graph lead nowhere.
            path = [state]
            if every or self.adds_terms:
                for done in range(silent, silent + count):
                    path.append(network.iterate(path[-1], token, done))
            else:
                path.append(network.advance(state, token, silent, count))
            state, states = path[-1], states + path
            by_token.append([network.read(each) for each in (path[1:] if every else path[-1:])])
        return states, [joined(each) for each in zip(*by_token, strict=True)]

    @classmethod
    def trained_depth(cls, settings: Settings, size: int) -> int:
        """A segment of a sequence is a further pass over it, and adds no steps on a token."""
        goes_on = settings.carry and not part("model", settings.model).reads_tokens
        return _usual_depth(settings, size) * (int(settings.segments) if goes_on else 1)

    @classmethod
    def only_depth(cls, settings: Settings, size: int) -> int | None:
        """After head starts or carried states, a net has been taught to go on."""
        goes_on = settings.head_start or settings.carry
        return size if settings.depth == "size" and not goes_on else None

    @classmethod
    def idle_settings(cls, settings: Settings) -> dict[str, str]:
        by_size = settings.depth == "size" and part("model", settings.model).iterates
        idle = {"max_iters": "under `depth: size`"} if by_size and not settings.lr_throttle else {}
        return idle | ({} if settings.carry else {"segments": "without `carry`"})


def _usual_depth(settings: Settings, size: int) -> int:
    return size if settings.depth == "size" else settings.max_iters
