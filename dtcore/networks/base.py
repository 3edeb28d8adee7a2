"""The interface of a net: `start` once, `step` for each iteration, and `read` the answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from dtcore.config import Settings
from dtcore.config.settings import Part
from dtcore.networks.fast_path_hook import has_fast_path
from dtcore.networks.snapshot import Snapshot
from dtcore.networks.states import State, tensors_of


class Network(Part, nn.Module, ABC):
    reads_tokens = False
    """Whether the net reads one token at a time, as opposed to a whole string or grid at once."""
    iterates = True
    """Whether the net can run for more than `max_iters` iterations."""
    states_per_position = 1
    """How many vectors of `width` numbers a position has. A test sizes its batches by this."""
    batch_multiple = 1
    """A test's batches are a multiple of this many examples."""
    recomputes = False
    """Whether the backward pass runs each step again, to save memory."""
    replayable = False
    """A promise that no branch depends on a tensor's values, so a GPU may replay the updates.

    The promise is about one class's code, so a subclass does not inherit it.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.replayable = vars(cls).get("replayable", False)

    @abstractmethod
    def start(self, inputs: Tensor) -> tuple[State, State]:
        """Return the state before iteration 1, and the context that every iteration is given."""

    @abstractmethod
    def step(self, state: State, context: State, done: int) -> State:
        """Return the next state, after `done` earlier iterations on this token."""

    @abstractmethod
    def read(self, state: State) -> Tensor:
        """Return logits `[batch, classes, *positions]`. Successive tokens join along axis 2."""

    def iterate(self, state: State, context: State, done: int) -> State:
        """Take a `step`. With `recompute`, only its input is saved for the backward pass."""
        if not (self.recomputes and torch.is_grad_enabled()):
            return self.step(state, context, done)
        before = Snapshot(
            self
        )  # The repeated step must start as the first did, and change nothing.
        return checkpoint(
            self.step,
            state,
            context,
            done,
            use_reentrant=False,
            context_fn=lambda: (nullcontext(), before),
        )

    @has_fast_path
    def advance(self, state: State, context: State, done: int, count: int) -> State:
        """Run `count` more iterations."""
        for iteration in range(done, done + count):
            state = self.iterate(state, context, iteration)
        return state

    def refuse_input(self, size: int, settings: Settings) -> str | None:
        """Return the reason why the net cannot take examples of this size, or None if it can."""
        return None

    def tokens(self, context: State) -> Sequence[State]:
        """Split the context by token. A whole string or grid counts as one token."""
        return [context]

    def stage(self, done: int) -> int:
        """Return the lowest `done` from which `step` goes on exactly as it does from this one."""
        return done

    def features(self, state: State, scored: Tensor | None) -> Tensor:
        """Return what the halting unit reads, `[batch, width]`: the mean over scored positions."""
        channels, mask = self.by_position(state, scored)
        if mask is None:
            return channels.mean(dim=2)
        return (channels * mask[:, None]).sum(dim=2) / mask[:, None].sum(dim=2)

    def by_position(self, state: State, scored: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """Return the state as `[batch, width, positions]`, and a mask of the scored positions."""
        channels = tensors_of(state)[0].flatten(2).float()
        if scored is None or scored[0].numel() != channels.shape[2]:
            return channels, None
        return channels, scored.reshape(len(scored), -1)

    def recurrent_parameters(self) -> list[nn.Parameter]:
        """Return the parameters whose learning rate `lr_throttle` lowers."""
        return []


def weight_sets(settings: Settings) -> int:
    """Return 2 if a halting net has separate weights for a token's first step, and otherwise 1."""
    return 2 if settings.halting != "none" and settings.unshared_steps else 1
