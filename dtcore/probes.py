"""Experiments on a trained net's state. They need only `start`, `step` and `read`.

Results do not depend on the batching, and memory is that of one batch.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dtcore.config import ProbeOptions, Settings
from dtcore.data import Examples
from dtcore.kernels.convolution import weights_fixed
from dtcore.kernels.devices import batch_size_for, measuring_in, tensors
from dtcore.networks import Network
from dtcore.results import Readings

_Metrics = dict[str, Tensor]


@torch.no_grad()
def probe(
    network: Network, settings: Settings, examples: Examples, options: ProbeOptions
) -> Readings:
    experiment = _Experiment(network, settings, examples, options)
    network.eval()
    with measuring_in(settings.precision, experiment.device), weights_fixed(network):
        x, metrics = getattr(experiment, options.kind)()
    return Readings(
        list(x),
        {
            name: [value if math.isfinite(value) else None for value in values.tolist()]
            for name, values in metrics.items()
        },
    )


class _Experiment:
    """Each kind of probe is a function here, which returns `x` and each metric's values at it."""

    def __init__(
        self, network: Network, settings: Settings, examples: Examples, options: ProbeOptions
    ) -> None:
        self.network, self.examples, self.options = network, examples, options
        self.device = next(network.parameters()).device
        self.batch_size = batch_size_for(examples, settings, self.device)
        self.after, self.last = options.after or 0, options.iterations

    def alignment(self) -> tuple[list[int], _Metrics]:
        """A state that has overflowed has converged to nothing, and scores 0."""
        total = self._zeros(1)
        carried = self._state_after(self.examples[-1:], self.last)
        for batch in self.examples.batches(self.batch_size):
            state, context = self._start(batch)
            own = self.network.advance(state, context, 0, self.last)
            other, carried = _shifted(own, carried)
            again = self.network.advance(other, context, 0, self.last)
            cosines = functional.cosine_similarity(_flat(own), _flat(again), eps=1e-300)
            total += cosines.nan_to_num(0).sum()
        return [self.last], {"score": total / len(self.examples)}

    def convergence(self) -> tuple[range, _Metrics]:
        change = self._zeros(self.last)
        for batch in self.examples.batches(self.batch_size):
            state, context = self._start(batch)
            for done in range(self.last):
                before, state = state, self.network.step(state, context, done)
                change[done] += (_flat(state) - _flat(before)).norm(dim=1).sum()
        return range(1, self.last + 1), {"state_change": change / len(self.examples)}

    def perturb(self) -> tuple[range, _Metrics]:
        solved, carried = self._zeros(self.last), None
        if self.options.mode == "swap":
            carried = self._state_after(self.examples[-1:], self.after)
        for batch in self.examples.batches(self.batch_size):
            inputs, targets = tensors(batch, self.device)
            state, context = self.network.start(inputs)
            for done in range(self.last):
                if done == self.after and carried is not None:
                    state, carried = _shifted(state, carried)
                elif done == self.after:
                    noisy = self.options.mode == "noise"
                    state = self._with_noise(state, batch) if noisy else torch.zeros_like(state)
                state = self.network.step(state, context, done)
                solved[done] += (self._predict(state, inputs) == targets).flatten(1).all(1).sum()
        return range(1, self.last + 1), {"accuracy": solved / len(self.examples)}

    def bit_flip(self) -> tuple[range, _Metrics]:
        """Each example is solved once. Its flips go in batches, which they leave on recovery."""
        bits = self.examples.rows.shape[1]
        sums = self._zeros(bits, 3)
        for batch in self.examples.batches(self.batch_size):
            solved = self._state_after(batch, self.after)
            answers = self._predict(solved, tensors(batch, self.device)[0])
            # By bit first, because flips of one bit take about equally long to recover.
            for start in range(0, bits * len(batch), self.batch_size):
                pairs = np.arange(start, min(start + self.batch_size, bits * len(batch)))
                bit, which = np.divmod(pairs, len(batch))
                rows = batch.rows[batch.indices[which]]
                rows[np.arange(len(rows)), bit] ^= 1
                flipped = Examples.whole(batch.problem, rows)
                recoveries = self._recover(flipped, solved[which], answers[which])
                sums.index_add_(0, torch.from_numpy(bit).to(self.device), recoveries)
        recovered, iterations, changes = sums.T
        return range(bits), {
            "recovery_iterations": iterations / recovered,
            "recovered": recovered / len(self.examples),
            "bit_changes": changes / recovered,
            "bit_changes_per_iteration": changes / iterations,
        }

    def _recover(self, flipped: Examples, state: Tensor, answer: Tensor) -> Tensor:
        """Return `[1, iterations, bit changes]` for each example, or zeros if it never recovers."""
        inputs, targets = tensors(flipped, self.device)
        _, context = self.network.start(inputs)
        results, changes = self._zeros(len(flipped), 3), self._zeros(len(flipped))
        rows = torch.arange(len(flipped), device=self.device)
        for taken, done in enumerate(range(self.after, self.last), start=1):
            state = self.network.step(state, context, done)
            before, answer = answer, self._predict(state, inputs)
            changes += (answer != before).sum(dim=1)
            if (right := (answer == targets).all(dim=1)).any():
                results[rows[right]] = results.new_tensor([1, taken, 0])
                results[rows[right], 2] = changes[right]
                if not len(going := (~right).nonzero()[:, 0]):
                    break
                rows, state, context, inputs, targets, answer, changes = (
                    each[going] for each in (rows, state, context, inputs, targets, answer, changes)
                )
        return results

    def _with_noise(self, state: Tensor, batch: Examples) -> Tensor:
        noisy = state.clone()
        for each, index in zip(noisy, batch.indices.tolist(), strict=True):
            noise = torch.randn(each.shape, generator=torch.Generator().manual_seed(index))
            each += noise.to(each) * each.std() * (self.options.scale or 0)
        return noisy

    def _start(self, batch: Examples) -> tuple[Tensor, Tensor]:
        state, context = self.network.start(tensors(batch, self.device)[0])
        return torch.zeros_like(state) if self.options.start == "zeros" else state, context

    def _state_after(self, batch: Examples, iterations: int) -> Tensor:
        return self.network.advance(*self._start(batch), 0, iterations)

    def _predict(self, state: Tensor, inputs: Tensor) -> Tensor:
        return self.examples.problem.predict(self.network.read(state), inputs)

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)


def _shifted(states: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
    """Each example gets the state of the one before, and the last is carried to the next batch."""
    return torch.cat([carried, states[:-1]]), states[-1:]


def _flat(states: Tensor) -> Tensor:
    return states.flatten(1).double()
