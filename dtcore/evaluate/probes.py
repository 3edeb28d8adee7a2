"""Probes are experiments on a trained net's state. They need only `start`, `step` and `read`.

Their results do not depend on the batch size, and they need the memory of one batch.
"""

import math

import numpy as np
import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.evaluation import ProbeOptions, TestPrecision
from dtcore.data import Examples
from dtcore.devices.batch_size import batch_size_for
from dtcore.devices.transfer import tensors, to_device
from dtcore.evaluate.eval_mode import eval_mode
from dtcore.methods.targets import by_example
from dtcore.networks import Network
from dtcore.networks.states import State, map_state, select_rows, tensors_of
from dtcore.results.records import Readings

_Metrics = dict[str, Tensor]


@torch.no_grad()
def probe(
    network: Network,
    settings: Settings,
    examples: Examples,
    options: ProbeOptions,
    precision: TestPrecision = "float32",
) -> Readings:
    experiment = _Experiment(network, settings, examples, options)
    with eval_mode(network, settings, precision):
        x, metrics = getattr(experiment, options.kind)()
    return Readings(list(x), {name: _finite_or_none(values) for name, values in metrics.items()})


class _Experiment:
    """Has a function for each kind of probe, which returns `x` and each metric's values at `x`."""

    def __init__(
        self, network: Network, settings: Settings, examples: Examples, options: ProbeOptions
    ) -> None:
        self.network, self.examples, self.options = network, examples, options
        self.device = next(network.parameters()).device
        self.batch_size = batch_size_for(examples, settings, self.device)
        self.after, self.last = options.after or 0, options.iterations

    def alignment(self) -> tuple[list[int], _Metrics]:
        """Return the cosine between the final states reached from two different first states.

        There is no score if a state has overflowed, or is all zeros and so has no direction.
        """
        total = self._zeros(1)
        carried = self._state_after(self.examples[-1:], self.last)
        for batch in self.examples.batches_of_about(self.batch_size):
            state, context = self._start(batch)
            final = self.network.advance(state, context, 0, self.last)
            swapped, carried = _shifted(final, carried)
            final_from_swapped = self.network.advance(swapped, context, 0, self.last)
            a, b = _flat(final), _flat(final_from_swapped)
            total += ((a * b).sum(dim=1) / (a.norm(dim=1) * b.norm(dim=1))).sum()
        return [self.last], {"score": total / len(self.examples)}

    def convergence(self) -> tuple[range, _Metrics]:
        change = self._zeros(self.last)
        for batch in self.examples.batches_of_about(self.batch_size):
            state, context = self._start(batch)
            for done in range(self.last):
                before, state = state, self.network.step(state, context, done)
                change[done] += _distances(state, before).sum()
        return range(1, self.last + 1), {"state_change": change / len(self.examples)}

    def perturb(self) -> tuple[range, _Metrics]:
        solved, carried = self._zeros(self.last), None
        if self.options.mode == "swap":
            carried = self._state_after(self.examples[-1:], self.after)
        for batch in self.examples.batches_of_about(self.batch_size):
            inputs, targets = tensors(batch, self.device)
            state, context = self.network.start(inputs)
            for done in range(self.last):
                if done == self.after and carried is not None:
                    state, carried = _shifted(state, carried)
                elif done == self.after:
                    noisy = self.options.mode == "noise"
                    state = self._with_noise(state, batch) if noisy else _zeroed(state)
                state = self.network.step(state, context, done)
                answer = self._predict(state, inputs)
                wrong = batch.problem.wrong_positions(answer, inputs, targets)
                solved[done] += (~by_example(wrong).any(dim=1)).sum()
        return range(1, self.last + 1), {"accuracy": solved / len(self.examples)}

    def bit_flip(self) -> tuple[range, _Metrics]:
        """Flip each bit of each solved example, and measure how the answer recovers."""
        bits = self.examples.rows.shape[1]
        sums, solved_count = self._zeros(bits, 3), 0
        for batch in self.examples.batches_of_about(self.batch_size):
            inputs, targets = tensors(batch, self.device)
            state = self._state_after(batch, self.after)
            answers = self._predict(state, inputs)
            solved = np.flatnonzero(by_example(answers == targets).all(dim=1).cpu().numpy())
            solved_count += len(solved)
            # Batch the flips by bit, because flips of one bit take about equally long to recover.
            for start in range(0, bits * len(solved), self.batch_size):
                pairs = np.arange(start, min(start + self.batch_size, bits * len(solved)))
                bit, which = pairs // len(solved), solved[pairs % len(solved)]
                rows = batch.rows[batch.indices[which]]
                rows[np.arange(len(rows)), bit] ^= 1
                flipped = Examples.whole(batch.problem, rows)
                recoveries = self._recover(flipped, select_rows(state, which), answers[which])
                sums.index_add_(0, torch.from_numpy(bit).to(self.device), recoveries)
        recovered, iterations, changes = sums.T
        return range(bits), {
            "recovery_iterations": iterations / recovered,
            "recovered": recovered / solved_count,
            "bit_changes": changes / recovered,
            "bit_changes_per_iteration": changes / iterations,
            "solved": self._zeros(bits) + solved_count / len(self.examples),
        }

    def _recover(self, flipped: Examples, state: State, answer: Tensor) -> Tensor:
        """Return `[1, iterations, bit changes]` for each example, or zeros if it never recovers."""
        inputs, targets = tensors(flipped, self.device)
        _, context = self.network.start(inputs)
        results, changes = self._zeros(len(flipped), 3), self._zeros(len(flipped))
        rows = torch.arange(len(flipped), device=self.device)
        for taken, done in enumerate(range(self.after, self.last), start=1):
            state = self.network.step(state, context, done)
            before, answer = answer, self._predict(state, inputs)
            changes += by_example(answer != before).sum(dim=1)
            right = by_example(answer == targets).all(dim=1)
            if right.any():
                results[rows[right]] = results.new_tensor([1, taken, 0])
                results[rows[right], 2] = changes[right]
                if right.all():
                    break
                active = (~right).nonzero()[:, 0]  # Recovered examples leave the batch.
                state, context = select_rows(state, active), select_rows(context, active)
                rows, inputs, targets = rows[active], inputs[active], targets[active]
                answer, changes = answer[active], changes[active]
        return results

    def _with_noise(self, state: State, batch: Examples) -> State:
        noisy = map_state(torch.clone, state)
        for row, index in enumerate(batch.indices.tolist()):
            generator = torch.Generator().manual_seed(index)
            for tensor in tensors_of(select_rows(noisy, row)):
                noise = torch.randn(tensor.shape, generator=generator)
                tensor.add_(
                    to_device(noise, tensor.device).to(tensor.dtype)
                    * tensor.std()
                    * (self.options.scale or 0)
                )
        return noisy

    def _start(self, batch: Examples) -> tuple[State, State]:
        state, context = self.network.start(tensors(batch, self.device)[0])
        return _zeroed(state) if self.options.start == "zeros" else state, context

    def _state_after(self, batch: Examples, iterations: int) -> State:
        return self.network.advance(*self._start(batch), 0, iterations)

    def _predict(self, state: State, inputs: Tensor) -> Tensor:
        return self.examples.problem.predict(self.network.read(state), inputs)

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)


def _shifted(states: State, carried: State) -> tuple[State, State]:
    """Give each example the state of the one before. Also return the last, for the next batch."""
    shifted = map_state(lambda rows, first: torch.cat([first, rows[:-1]]), states, carried)
    return shifted, select_rows(states, slice(-1, None))


def _zeroed(state: State) -> State:
    return map_state(torch.zeros_like, state)


def _flat(states: State) -> Tensor:
    return torch.cat([by_example(tensor).double() for tensor in tensors_of(states)], dim=1)


def _distances(states: State, others: State) -> Tensor:
    """Return each example's L2 distance. It is taken in float64, which cannot overflow."""
    pairs = zip(tensors_of(states), tensors_of(others), strict=True)
    changes = ((one.double() - other)[..., None] for one, other in pairs)
    norms = [torch.linalg.vector_norm(c, dim=tuple(range(1, c.dim()))) for c in changes]
    return torch.stack(norms).square().sum(dim=0).sqrt()


def _finite_or_none(values: Tensor) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
