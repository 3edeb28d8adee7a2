"""A net's state, and its context, are each a tensor or a tuple of them, with the batch first."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

State = Any


def tensors_of(state: State) -> tuple[Tensor, ...]:
    return state if isinstance(state, tuple) else (state,)


def map_state(change: Callable[..., Tensor], *states: State) -> State:
    """Apply `change` to the first tensors of all the states, then to the second, and so on."""
    if not isinstance(states[0], tuple):
        return change(*states)
    changed = map(change, *states)
    return getattr(states[0], "_make", tuple)(changed)  # A named tuple keeps its names.


def select_rows(state: State, rows: Any) -> State:
    return map_state(lambda tensor: tensor[rows], state)
