"""`resources.compile`, with torch's real compiler on the CPU."""

from unittest import mock

import pytest
import torch

from dtcore.data import splits_for
from dtcore.devices.fast_paths import SlowPathWarning
from dtcore.kernels.compiled_step import pays_to_compile
from dtcore.problems import settings_for
from dtcore.train import fallbacks, train
from dtcore.train.execution import Execution
from dtcore.train.loop import train_epochs
from tests.dtcore.train.split_runs import SMALL, assert_same_but_for_rounding
from tests.weights import assert_same_bits

SETTINGS = settings_for("prefix_sums", **SMALL | {"group_norm": True, "blocks": 1, "alpha": 0.0})


def test_a_compiled_run_is_the_plain_one_has_one_graph_and_resumes_to_the_bit():
    def epochs(resume=None):
        compiled = Execution(compile=True)
        return [*train_epochs(SETTINGS, splits_for(SETTINGS), "cpu", resume, execution=compiled)]

    torch._dynamo.utils.counters.clear()
    first, last = epochs()
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1
    assert_same_but_for_rounding(last, train(SETTINGS))
    assert_same_bits(epochs(first)[-1], last)


def test_auto_compiles_only_a_large_state_on_a_gpu():
    chess, gpu = settings_for("chess"), torch.device("cuda")
    assert pays_to_compile(chess, 300, gpu)
    assert not pays_to_compile(chess, 100, gpu)
    assert not pays_to_compile(chess, 300, torch.device("cpu"))
    assert not pays_to_compile(chess.changed(halting="act"), 300, gpu)


def test_under_auto_a_run_goes_on_without_a_compiler():
    with (
        mock.patch.object(fallbacks, "pays_to_compile", return_value=True),
        mock.patch("torch._inductor.compile_fx.compile_fx", side_effect=OSError("No Python.h")),
        pytest.warns(SlowPathWarning, match="could not compile"),
    ):
        run = train(SETTINGS)
    assert_same_bits(run, train(SETTINGS))
