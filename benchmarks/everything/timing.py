"""Timing a stored run's work again: through the Python API, and in the plain loop."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.plain.evaluation import position_accuracies, probed
from benchmarks.plain.nets import PlainNet, plain_net
from benchmarks.plain.training import CPU, plain_epochs
from dtcore.build import build_network
from dtcore.checkpoint import Checkpoint
from dtcore.data import Splits, training_selections
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.evaluate.probes import probe
from dtcore.results.records import unpack_scores
from dtcore.train import train
from dtsweep.store.catalog import Catalog
from dtsweep.store.measurements import Evaluation, Measurement
from dtsweep.store.store import RunFolder
from dtsweep.store.sweep_records import Cell

ROUNDS = 2
"""The faster round counts. The first also compiles."""


class Took(NamedTuple):
    seconds: float
    results: Sequence[float | None]
    """The loss or the curve, which must agree among the contestants."""


class Race(NamedTuple):
    title: str
    in_the_sweep: Took
    contestants: dict[str, Callable[[], Took]]
    tolerance: float = 0.02

    def seconds(self) -> dict[str, float]:
        torch.compiler.reset()
        best = {"run": self.in_the_sweep.seconds}
        for _ in range(ROUNDS):
            for name, contestant in self.contestants.items():
                seconds, results = contestant()
                self._check(name, results)
                best[name] = min(seconds, best.get(name, math.inf))
        return best

    def _check(self, name: str, results: Sequence[float | None]) -> None:
        for ours, theirs in zip(self.in_the_sweep.results, results, strict=False):
            if ours is None or theirs is None:
                continue
            if not math.isclose(ours, theirs, rel_tol=self.tolerance, abs_tol=self.tolerance):
                raise ValueError(f"{self.title}: {name} has {theirs}, and the sweep had {ours}.")


def training_race(cell: Cell, run: RunFolder, catalog: Catalog) -> Race:
    """Time the second epoch. The first loads and compiles, and the last measures more."""
    record, settings = run.record(), cell.settings_at(0)
    assert record is not None
    splits = Splits(*map(catalog.examples, training_selections(settings)))

    def through_the_api() -> Took:
        first, second, _ = train(settings, splits).history
        return Took(second.seconds, [first.loss])

    def plainly(compiled: bool) -> Took:
        net = plain_net(build_network(settings), settings)
        (_, loss), (seconds, _) = islice(plain_epochs(_maybe_compiled(net, compiled), splits), 2)
        return Took(seconds, [loss])

    in_the_sweep = Took(record.history[1].seconds, [record.history[0].loss])
    return Race(f"{cell.arm}: training", in_the_sweep, _contestants(through_the_api, plainly))


def measurement_races(cell: Cell, run: RunFolder, catalog: Catalog) -> Iterator[Race]:
    checkpoint = Checkpoint.load(run.checkpoint)
    for test in cell.measurements:
        yield _measurement_race(cell.arm, test, run, checkpoint, catalog)


def _measurement_race(
    arm: str, test: Measurement, run: RunFolder, checkpoint: Checkpoint, catalog: Catalog
) -> Race:
    network, settings = checkpoint.network("best"), checkpoint.settings
    examples, restarts = catalog.examples(test.selection), None
    if isinstance(test, Evaluation):
        measured = run.measured(test.id)
        assert measured
        in_the_sweep, restarts = Took(measured.seconds, measured.position_accuracy), test.restarts
        examples = examples[np.flatnonzero(~np.isnan(unpack_scores(measured.example_scores)))]
    else:
        stored = run.probed(test.id)
        assert stored
        in_the_sweep = Took(stored.seconds, next(iter(stored.readings.metrics.values())))
    nets = {
        compiled: _maybe_compiled(plain_net(network, settings).eval(), compiled)
        for compiled in (False, True)
    }

    def through_the_api() -> Sequence[float | None]:
        if isinstance(test, Evaluation):
            curve = evaluate(network, settings, examples, test.iterations, **vars(test.options))
            return curve.position_accuracy
        return next(iter(probe(network, settings, examples, test.options).metrics.values()))

    def plainly(compiled: bool) -> Sequence[float]:
        inputs, targets = tensors(examples, CPU)
        arguments = nets[compiled], inputs.contiguous(), targets
        if isinstance(test, Evaluation):
            return position_accuracies(*arguments, test.iterations, test.options)
        return probed(*arguments, test.options)

    title = test.name if arm == "Trained" else f"{arm}: {'restarts' if restarts else 'test'}"
    contestants = _contestants(partial(_timed, through_the_api), partial(_timed, plainly))
    return Race(title, in_the_sweep, contestants, 0.1 if restarts else 0.02)  # Its noise differs.


def _contestants(
    through_the_api: Callable[[], Took], plainly: Callable[[bool], Took]
) -> dict[str, Callable[[], Took]]:
    eager, compiled = partial(plainly, False), partial(plainly, True)
    return {"api": through_the_api, "eager": eager, "compiled": compiled}


def _maybe_compiled(net: PlainNet, compiled: bool) -> PlainNet:
    return net.compiled(frozen=not net.training) if compiled else net


def _timed(work: Callable[..., Sequence[float | None]], *arguments: bool) -> Took:
    began, results = time.perf_counter(), work(*arguments)
    return Took(time.perf_counter() - began, results)
