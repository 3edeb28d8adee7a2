"""Fresh examples can be generated again, exactly as training generated them."""

import pytest

from dtcore.data import Examples
from dtcore.problems import settings_for
from dtcore.train import train
from dtsweep.seen.fresh_examples import regenerate

SMALL = {"width": 4, "max_iters": 3, "epochs": 2, "batch_size": 4, "train_examples": 13}
SMALL |= {"fresh_examples": True, "warmup_epochs": 0, "weight_decay": 0, "seed": 3}


@pytest.mark.parametrize(
    ("problem", "changes"),
    [
        ("prefix_sums", {"train_data": 30}),
        ("prefix_sums", {"train_data": 30, "train_mix": (20,), "alpha": 0}),
        ("prefix_sums", {"train_data": 30, "train_mix": (20,), "curriculum": True}),
        ("prefix_sums", {"train_data": 30, "halting": "act"}),
        ("prefix_sums", {"train_data": 30, "optimizer": "torch.optim:LBFGS"}),
        ("mazes", {"train_data": 7, "halting": "act", "sampled_halting": True, "loops": 0.1}),
        ("prefix_sums", {"train_data": 30, "method": "unrolled", "carry": True, "alpha": 0}),
        ("parity", {"train_data": 30}),
        ("parity", {"train_data": 30, "halting": "ponder"}),
        ("sort", {"train_data": 4, "halting": "ponder", "train_mix": (3,)}),
        ("logic", {"train_data": 3, "halting": "act", "sampled_halting": True}),
    ],
    ids=str,
)
def test_regenerated_examples_are_those_that_training_used(problem, changes, monkeypatch):
    settings, trained, fresh = settings_for(problem, **SMALL, **changes), [], Examples.fresh

    def watched(*arguments):
        batch = fresh(*arguments)
        trained.extend(row.tobytes() for row in batch.rows)
        return batch

    monkeypatch.setattr(Examples, "fresh", watched)
    train(settings)
    again = [row.tobytes() for examples in regenerate(settings) for row in examples.rows]
    assert len(trained) == 24
    assert sorted(again) == sorted(trained)
