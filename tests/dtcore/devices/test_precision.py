"""What `precision: auto` comes to."""

import io

import pytest
import torch

from dtcore.checkpoint import Checkpoint
from dtcore.config import migrate
from dtcore.data import splits_for
from dtcore.devices import precision
from dtcore.problems import settings_for
from dtcore.train import train
from dtcore.train.loop import train_epochs
from tests.weights import same_weights

CPU = torch.device("cpu")
AVX2, ZEN_4, AMX = {}, {"avx512_bf16": True}, {"avx512_bf16": True, "amx_bf16": True}
TINY = settings_for(
    "prefix_sums", train_data=6, train_examples=10, batch_size=4, width=4, max_iters=2, epochs=2
)


@pytest.fixture
def having(monkeypatch):
    return lambda flags: monkeypatch.setattr(
        precision, "_cpu_flags", lambda: {name for name in flags if flags[name]}
    )


@pytest.mark.parametrize(
    ("flags", "problem", "width", "begun_in", "expected"),
    [
        (AVX2, "chess", 512, None, "float32"),
        (ZEN_4, "chess", 512, None, "float32"),
        (AMX, "chess", 32, None, "bfloat16"),
        (AMX, "chess", 24, None, "float32"),
        (AMX, "parity", 512, None, "float32"),
        (AMX, "chess", 512, "float32", "float32"),
        (ZEN_4, "chess", 32, "bfloat16", "bfloat16"),
        (AVX2, "chess", 32, "bfloat16", "float32"),
    ],
)
def test_auto_is_the_faster_unless_the_run_has_begun(
    having, flags, problem, width, begun_in, expected
):
    having(flags)
    settings = settings_for(problem, width=width, precision="auto")
    assert precision.arithmetic_for(settings, CPU, begun_in or "") == expected


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("recorded", [True, False])
def test_a_resumed_run_keeps_its_precision_where_the_rule_would_now_choose_the_other(
    having, monkeypatch, precision, recorded
):
    """A checkpoint of format 5 may have it only in its provenance."""
    having(AMX)
    auto, splits = TINY.changed(precision="auto"), splits_for(TINY)
    first, then = (1, 99) if precision == "bfloat16" else (99, 1)
    monkeypatch.setattr("dtcore.devices.precision.NARROWEST_FOR_AMX", first)
    begun = next(train_epochs(auto, splits, CPU))
    if not recorded:
        plain = torch.load(io.BytesIO(begun.as_bytes()))
        old = plain["settings"] | {name: getattr(auto, name) for name in migrate.OLD_PART_DEFAULTS}
        where = {"precision": plain.pop("arithmetic").replace("float32", "tf32")}
        torch.save(
            plain | {"format": 5, "settings": old, "provenance": (where,)}, file := io.BytesIO()
        )
        begun = Checkpoint.from_bytes(file.getvalue(), "")
    monkeypatch.setattr("dtcore.devices.precision.NARROWEST_FOR_AMX", then)
    (ended,) = train_epochs(auto, splits, CPU, begun)
    assert ended.settings == auto
    assert same_weights(ended.last, train(TINY.changed(precision=precision)).last)
    assert not same_weights(ended.last, train(auto).last)
