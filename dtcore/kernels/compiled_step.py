"""`torch.compile` of a net's step, in training. One graph serves every iteration and depth."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import torch

from dtcore.config import Settings
from dtcore.devices import fast_paths
from dtcore.kernels.replay import LARGEST_REPLAYED_STATE
from dtcore.networks import Network
from dtcore.networks.overriding import overriding
from dtcore.networks.states import State, tensors_of
from dtcore.plugins.classes import is_built_in
from dtcore.problems import SequenceProblem, problem_of

MOST_GRAPHS = 10_000
"""Past its limit torch stops compiling, and the bits would depend on when a run was resumed."""


def pays_to_compile(settings: Settings, rows: int, device: torch.device) -> bool:
    """The rule of `compile: auto`. It must not go by a clock, since compiling changes the rounding.

    A state that is too large for CUDA graphs keeps a GPU's memory busy, which fusing relieves.
    """
    problem = problem_of(settings)
    return (
        device.type == "cuda"
        and "compile" not in fast_paths.switched_off
        and not (settings.code or isinstance(problem, SequenceProblem))
        and settings.halting == "none"
        and rows * settings.width * problem.positions(settings.train_data) > LARGEST_REPLAYED_STATE
    )


def is_compiler_error(error: Exception) -> bool:
    return type(error).__module__ in ("torch._dynamo.exc", "torch._inductor.exc")


class CompiledStep:
    def __init__(self, network: Network, batch_sizes: Collection[int]) -> None:
        """A batch of any other size is one that examples have left by halting, and runs plainly."""
        torch.compiler.reset()  # What an earlier run compiled must not affect this one.
        self._network, self._batch_sizes, self._plain = network, batch_sizes, network.step

        def step(state: State, context: State, done: int) -> State:
            return self._plain(state, context, done)

        # With `fallback_random`, dropout draws the same numbers as it does uncompiled.
        self._compiled = torch.compile(step, dynamic=False, options={"fallback_random": True})

    def __call__(self, state: State, context: State, done: int) -> State:
        if len(tensors_of(state)[0]) not in self._batch_sizes:
            return self._plain(state, context, done)
        if is_built_in(type(self._network)):  # A subclass may use `done`, yet inherit `stage`.
            done = self._network.stage(done)
        return self._compiled(state, context, done)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        limits = dict.fromkeys(("recompile_limit", "accumulated_recompile_limit"), MOST_GRAPHS)
        with (
            torch.compiler.config.patch(dynamic_sources="L['done']"),  # type: ignore[attr-defined]
            torch._dynamo.config.patch(limits),
            overriding(self._network, step=self),
        ):
            yield
