"""Whole epochs as `dtsweep run` records them, beside the plain loop on the same batches."""

import itertools
import json
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.commands import run_module
from benchmarks.plain.authors import authors_accuracy, authors_update
from benchmarks.plain.nets import PlainNet
from benchmarks.races import Race, Took, Work, peers, plain_optimizer
from dtcore.build import build_network
from dtcore.config import Settings
from dtcore.data import epoch_stream, splits_for
from dtcore.devices.transfer import tensors
from dtcore.methods.progressive import Unroll
from dtcore.problems import settings_for
from dtcore.train.batches import Batches
from dtsweep.store.store import Store


def epochs(problem: str, width: int, batch: int, updates: int, turns: int, gpu: bool) -> Race:
    """Each turn is the next epoch: making the batches, updating, and validating on a fifth.

    The run has one epoch more, since its last also measures the accuracy on its training set.
    """
    values: dict[str, Any] = {"width": width, "batch_size": batch, "precision": "float32"}
    values |= {"train_examples": updates * batch * 5 // 4, "epochs": turns + 1}
    settings = settings_for(problem, **values)
    first, *between, last = recorded = _recorded({"problem": problem, **values}, gpu)
    network = build_network(settings).to("cuda" if gpu else "cpu")
    contestants: dict[str, Work] = {
        name: partial(next, _plainly(net, settings))
        for name, net in peers(network, settings).items()
    }
    contestants["float32"] = partial(next, map(Took, recorded))
    usual = sum(between) / len(between)
    note = f"the first epoch {first - usual:+.2f} s and the last {last - usual:+.2f} s"
    title = f"An epoch of {updates} updates, {problem}, width {width}, batch {batch}"
    return Race(title, contestants, note=note)


def _recorded(base: dict[str, Any], gpu: bool) -> list[float]:
    """Return the seconds of each epoch, whose sum is the run's `train_seconds`."""
    test = {"iterations": 1, "examples": 1, "allow_overlap": True}
    spec = {"base": base, "seeds": [0], "resources": {"gpu": int(gpu)}, "evaluate": test}
    with tempfile.TemporaryDirectory() as name:
        Path(name, "spec.yaml").write_text(json.dumps(spec))
        run_module("dtsweep", "run", "spec.yaml", cwd=Path(name))
        (record,) = (run.record() for run in Store(Path(name, "results")).runs())
    assert record is not None
    return [epoch.seconds for epoch in record.history]


def _plainly(net: PlainNet, settings: Settings) -> Iterator[Took]:
    splits, optimizer = splits_for(settings), plain_optimizer(net, settings)
    device = next(net.parameters()).device
    for epoch in itertools.count():
        began, stream = time.perf_counter(), epoch_stream(settings, epoch)
        for inputs, targets in Batches(settings, splits.train, device).epoch(stream, epoch):
            unroll = Unroll.draw(settings.max_iters, stream)  # The same as dtsweep draws.
            authors_update(net, optimizer, inputs.contiguous(), targets, unroll)
        updated, (inputs, targets) = time.perf_counter(), tensors(splits.validation, device)
        authors_accuracy(net, inputs.contiguous(), targets, settings.max_iters)
        yield Took(time.perf_counter() - began, validating=time.perf_counter() - updated)
