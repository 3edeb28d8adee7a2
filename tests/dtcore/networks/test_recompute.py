import pytest
import torch

from dtcore.problems import settings_for
from dtcore.train import train

SMALL = {"train_examples": 10, "batch_size": 4, "width": 8, "max_iters": 4, "epochs": 2}


@pytest.mark.parametrize(
    ("problem", "changes"),
    [
        ("mazes", {"train_data": 3, "alpha": 0.5}),
        ("prefix_sums", {"train_data": 6, "alpha": 0.5, "seed": 1}),
        ("prefix_sums", {"train_data": 6, "alpha": 0.5, "halting": "act"}),
        ("prefix_sums", {"train_data": 6, "precision": "bfloat16"}),
        ("prefix_sums", {"train_data": 6, "precision": "bfloat16", "alpha": 0.5, "recall": False}),
        ("prefix_sums", {"train_data": 6, "model": "dt_l", "halting": "act", "alpha": 0.5}),
        ("sort", {"train_data": 3, "halting": "act"}),
    ],
    ids=str,
)
def test_recomputing_changes_no_bit(problem, changes):
    settings = settings_for(problem, **SMALL, **changes)
    plain, lean = train(settings).last, train(settings.changed(recompute=True)).last
    assert all(torch.equal(plain[name], lean[name]) for name in plain)


def test_recomputing_saves_under_a_third_as_much_for_the_backward_pass():
    def saved_bytes(recompute):
        saved = {}

        def keep(tensor):
            saved[tensor.data_ptr()] = tensor
            return tensor

        sizes = SMALL | {"max_iters": 30, "train_examples": 5, "epochs": 1, "alpha": 0.5}
        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            train(settings_for("prefix_sums", recompute=recompute, **sizes))
        return sum(tensor.nbytes for tensor in saved.values())

    assert 3 * saved_bytes(recompute=True) < saved_bytes(recompute=False)
