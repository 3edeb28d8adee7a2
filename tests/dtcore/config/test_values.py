import numpy as np
import pytest

from dtcore.checkpoint import Checkpoint
from dtcore.problems import settings_for
from dtcore.train import train

TINY = {"train_data": 4, "train_examples": 10, "batch_size": 4, "width": 4, "max_iters": 2}


@pytest.mark.parametrize(
    "wrong",
    [
        {"lr": -1},
        {"lr": float("nan")},
        {"alpha": 2},
        {"width": 2.5},
        {"width": 10**6},
        {"epochs": "3"},
        {"optimizer": "lion"},
        {"model": "mine"},
        {"recall": "no"},
        {"lr_milestones": 3},
    ],
    ids=str,
)
def test_a_wrong_value_is_named_by_settings_for_and_by_train(wrong):
    (name,) = wrong
    with pytest.raises(ValueError, match=name):
        settings_for("prefix_sums", **wrong)
    with pytest.raises(ValueError, match=name):
        train(settings_for("prefix_sums", **TINY).changed(**wrong))


def test_values_that_make_no_run_together_are_refused():
    with pytest.raises(ValueError, match="patches of 3 do not tile"):
        train(settings_for("prefix_sums", **TINY, patch_size=3))


def test_numpys_numbers_give_a_checkpoint_that_opens(tmp_path):
    given = {"lr": np.float64(0.01), "epochs": np.int64(2), "lr_milestones": np.array([1])}
    train(settings_for("prefix_sums", **TINY, **given), path=tmp_path / "run.pt")
    assert Checkpoint.load(tmp_path / "run.pt").settings.lr_milestones == (1,)
