"""Testing a Deep Thinking net while skipping the tiles of its state that have converged.

Most of a long test changes nothing: a string is solved from one end, and a maze's dead ends fill in
one after another. So every layer stores its output, and convolves a tile again only after a tile
that it reads has moved. The wrong positions are counted along the way, without reading the logits.
"""

import ctypes
import struct
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dtcore.devices import fast_paths
from dtcore.kernels.c_compiler import library
from dtcore.kernels.chain import Link, checked_for_c, fit_together, zero_images
from dtcore.kernels.conv_nets import head_links, inherits, iteration_links
from dtcore.kernels.convolution import prepare_kernels
from dtcore.methods import Method, Progressive
from dtcore.methods.targets import by_example
from dtcore.networks import DeepThinking, Network
from dtcore.problems import Problem

TOLERANCE = 2**-19
"""A tile has moved if a number in it changed by more than this share of the tile's largest.

That is 16 units in the last place. Rounding alone keeps changing a state by a few of those. A
channel whose sum has only small terms is rounded less, so it is measured against those terms.
"""
MOST_LAYERS = 9
"""Each layer of an iteration stores its output, so more than this would take too much memory."""
_MAPS, _NET = struct.Struct("4P"), struct.Struct("10P3ld")
"""The end of the C structure `Layer`, and the whole of `Net`."""

LogitsAndState = tuple[Tensor, tuple[Tensor, ...]]


class BatchResult(NamedTuple):
    wrong: Tensor
    """The number of wrong positions, `[iterations, batch]`."""
    earlier: LogitsAndState
    last: LogitsAndState
    answers: dict[int, Tensor]
    """The batch's answers by iteration, in patches."""
    decode: Callable[[Tensor, int], Tensor]
    """Takes one of those and the row of an example, and returns its answer at each position."""


class TileSkipper(NamedTuple):
    """A net that answers 0 or 1 at each position, with its iteration and its head as chains."""

    network: DeepThinking
    problem: Problem
    step: list[Link]
    head: list[Link]

    def run(
        self,
        inputs: Tensor,
        targets: Tensor,
        state: Tensor | None,
        span: range,
        earlier_at: int,
        shown: set[int],
        check_cancelled: Callable[[], None],
    ) -> BatchResult:
        """Run the iterations of `span`, from `state` unless they are the first.

        Record the state at iteration `earlier_at`, and the answers at all of `shown`.
        """
        network, problem = self.network, self.problem
        logits = torch.stack([torch.ones_like(targets), torch.zeros_like(targets)], dim=1).float()
        all_zeros, all_ones = problem.predict(logits, inputs), problem.predict(-logits, inputs)
        wrong_if_zero = problem.wrong_positions(all_zeros, inputs, targets)
        wrong_if_one = problem.wrong_positions(all_ones, inputs, targets)
        cost = network.to_patches((wrong_if_one.char() - wrong_if_zero.char())[:, None])
        first_state, context = network.start(inputs)
        state = first_state if state is None else state
        batch = TiledBatch(self.step, self.head, state, context, cost)
        batch.wrong += by_example(wrong_if_zero).sum(dim=1).numpy()

        wrong = np.empty((len(span), len(inputs)), np.int64)
        answers: dict[int, Tensor] = {}
        earlier = None
        for index, done in enumerate(span):
            check_cancelled()
            if not batch.iterate():  # Everything has converged, so the remaining results are known.
                wrong[index:] = batch.wrong
                answers |= {later: batch.answer for later in sorted(shown) if later > done}
                break
            wrong[index] = batch.wrong
            if done + 1 == earlier_at:
                earlier = network.from_patches(batch.logits).clone(), (batch.state.clone(),)
            if done + 1 in shown:
                answers[done + 1] = batch.answer.clone()

        def decode(answer: Tensor, example: int) -> Tensor:
            mask = all_ones[example] * (targets[example] >= 0)
            return network.from_patches(answer[example, None])[0, 0] * mask

        last = network.from_patches(batch.logits), (batch.state,)
        return BatchResult(torch.from_numpy(wrong), earlier or last, last, answers, decode)


def tile_skipper(network: Network, method: Method, problem: Problem) -> TileSkipper | None:
    """Return None unless a test is just the unchanged net's steps. Call this in `eval_mode`."""
    if not (
        isinstance(network, DeepThinking)
        and network.iterates
        and len(network.pairs) == 1
        and inherits(network, "step", "iterate", "advance", "read", "through_head")
        and type(method).answers is Progressive.answers
        and problem.scores_each_bit()
    ):
        return None
    prepare_kernels(network)
    step, head = iteration_links(network, 0, 1), head_links(network)
    if 0 < len(step) <= MOST_LAYERS and head and fit_together(step * 2 + head):
        return TileSkipper(network, problem, step, head)
    return None


class TiledBatch:
    """The memory in which `converged_tiles.c` iterates one batch."""

    def __init__(
        self, step: list[Link], head: list[Link], state: Tensor, context: Any, cost: Tensor
    ) -> None:
        """`cost` is how the count of wrong positions changes if an answer goes from 0 to 1."""
        links, first = step + head, step[0].kernel
        size = len(state), state.shape[2], state.shape[3]
        outputs = zero_images(state, [link.kernel.outputs for link in links])
        self.state = outputs[len(step) - 1].copy_(state)
        if step[0].adds == "context":
            context = checked_for_c(context, first.outputs, state)
        tile_map = _tile_map(*size, dimensions=first.dimensions)
        tiles = tile_map.reshape(-1, 3)
        moved = np.zeros((len(links) + 2, len(tiles)), np.uint8)  # The last two are scratch space.
        gains = [link.kernel.gains() for link in links]

        layers = b""
        sources = [len(step) - 1, *range(len(links) - 1)]  # The layer that each layer reads.
        for number, (kernel, adds, relu) in enumerate(links):
            added = added_moved = 0
            if adds == "context":
                added = context.data_ptr()
            elif adds == "residual":
                skipped = sources[number - 1]
                added, added_moved = outputs[skipped].data_ptr(), _address(moved[skipped])
            image, out = outputs[sources[number]].data_ptr(), outputs[number].data_ptr()
            layers += kernel.job(image, added, out, relu, size)
            maps = _address(moved[sources[number]]), added_moved, _address(moved[number])
            layers += _MAPS.pack(*maps, gains[number].data_ptr())

        costs = cost.permute(0, 2, 3, 1).to(torch.int8).contiguous().numpy()
        answer = np.zeros(costs.shape, bool)
        self.logits, self.answer = outputs[-1], torch.from_numpy(answer).permute(0, 3, 1, 2)
        """The head's output, and where it says 1. Each iteration writes over both."""
        self.wrong = np.zeros(len(state), np.int64)
        """Each example's sum of `cost` over its answer."""
        self.convolved = 0
        """The number of tiles convolved so far, over all layers and iterations."""

        scratch = (np.empty_like(tiles), np.empty_like(tiles), *moved[-2:])
        arrays = (np.frombuffer(layers, np.uint8), tiles, *scratch, costs, answer, self.wrong)
        convolve = ctypes.cast(first.routine, ctypes.c_void_p).value
        counts = len(links), len(tiles), tile_map.shape[2]
        tolerance = -np.inf if "converged tiles" in fast_paths.switched_off else TOLERANCE
        self._net = _NET.pack(convolve, *map(_address, arrays), *counts, tolerance)
        self._iterate = _compiled(first.dimensions)
        self._keep_alive = arrays, outputs, context, links, gains  # The C has only their addresses.

    def iterate(self) -> bool:
        """Run one iteration, and return whether any tile still had to be convolved."""
        if (tiles := self._iterate(self._net, not self.convolved)) < 0:
            raise MemoryError
        self.convolved += tiles
        return bool(tiles)


@cache
def _compiled(dimensions: int) -> Any:
    built = library("converged_tiles.c", DIMENSIONS=dimensions)
    if isinstance(built, str):
        raise OSError(f"converged_tiles.c could not be built: {built}.")
    built.iterate.restype = ctypes.c_long
    return built.iterate


def _tile_map(batch: int, height: int, width: int, dimensions: int) -> NDArray[np.int64]:
    """Return a C `Tile` for each place, `[batch, rows, columns, 3]`, with a border all round."""
    tops = np.arange(-4, height + 4, 4) if dimensions == 2 else [0]
    example, top, left = np.meshgrid(range(batch), tops, range(-4, width + 4, 4), indexing="ij")
    inside = (top >= 0) & (top < height) & (left >= 0) & (left < width)
    return np.stack([top, left, np.where(inside, (example * height + top) * width + left, -1)], -1)


def _address(array: Any) -> int:
    return int(array.ctypes.data)
