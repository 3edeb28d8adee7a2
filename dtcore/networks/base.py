"""What the methods and the probes need of a net."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from dtcore.config import Settings
from dtcore.config.settings import Part
from dtcore.networks.states import State, tensors_of


def weight_sets(settings: Settings) -> int:
    """2 where a net that halts has other weights for the steps after a token's first."""
    return 2 if settings.halting != "none" and settings.unshared_steps else 1


class Network(Part, nn.Module, ABC):
    reads_tokens = False
    """Whether it reads a sequence, as opposed to a whole string or grid at once."""
    iterates = True
    """Whether it can go on past `max_iters`."""
    states_in_a_position = 1
    """How many vectors of its width it has there, by which batches are fitted to the cache."""
    recomputes = False
    replayable = False
    """Whether a GPU may record its work and replay it: no choice in it depends on a tensor.

    That is a promise about a class's own code, so a subclass does not inherit it.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.replayable = vars(cls).get("replayable", False)

    @abstractmethod
    def start(self, inputs: Tensor) -> tuple[State, State]:
        """The state before iteration 1, and the context that every iteration is given."""

    @abstractmethod
    def step(self, state: State, context: State, done: int) -> State:
        """The next state, when `done` iterations on this token came before."""

    @abstractmethod
    def read(self, state: State) -> Tensor:
        """Logits `[batch, classes, *positions]`. Those of successive tokens join along axis 2."""

    def refuse_input(self, size: int, settings: Settings) -> str | None:
        """Why it cannot take examples of this size, if it cannot."""
        return None

    def tokens(self, context: State) -> Sequence[State]:
        """Each token's own context. A maze is a sequence of one token."""
        return [context]

    def stage(self, done: int) -> int:
        """The least count of iterations done from which `step` goes on as it does from `done`."""
        return done

    def features(self, state: State, scored: Tensor | None) -> Tensor:
        """What the halting unit reads, `[batch, width]`: the mean over scored positions."""
        channels, mask = self.by_position(state, scored)
        if mask is None:
            return channels.mean(dim=2)
        return (channels * mask[:, None]).sum(dim=2) / mask[:, None].sum(dim=2)

    def by_position(self, state: State, scored: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The state as `[batch, width, positions]`, and which of those are scored."""
        channels = tensors_of(state)[0].flatten(2).float()
        aligned = scored is not None and scored[0].numel() == channels.shape[2]
        return channels, scored.reshape(len(scored), -1) if scored is not None and aligned else None

    def recurrent_parameters(self) -> list[nn.Parameter]:
        """Those whose rate `lr_throttle` divides."""
        return []

    def iterate(self, state: State, context: State, done: int) -> State:
        """`step`, keeping only its input for the backward pass if the net `recomputes`."""
        if not (self.recomputes and torch.is_grad_enabled()):
            return self.step(state, context, done)
        # Running the step again must see the buffers that it saw, and not update them twice.
        before = [
            (m, n, b.clone()) for m in self.modules() for n, b in m.named_buffers(recurse=False)
        ]
        return checkpoint(
            self.step,
            state,
            context,
            done,
            use_reentrant=False,
            context_fn=lambda: (nullcontext(), _standing_in(before)),
        )

    def advance(self, state: State, context: State, done: int, count: int) -> State:
        for iteration in range(done, done + count):
            state = self.iterate(state, context, iteration)
        return state


@contextmanager
def _standing_in(buffers: list[tuple[nn.Module, str, Tensor]]) -> Iterator[None]:
    """Give modules these buffers for a while, and then their own again."""
    own = [(module, name, getattr(module, name)) for module, name, _ in buffers]
    try:
        for module, name, buffer in buffers:
            setattr(module, name, buffer)
        yield
    finally:
        for module, name, buffer in own:
            setattr(module, name, buffer)
