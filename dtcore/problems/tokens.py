"""What the tasks on a line of tokens share."""

from types import MappingProxyType

from dtcore.problems.base import GeneratedProblem


class TokenProblem(GeneratedProblem):
    """The defaults suit a small looped transformer. The papers' nets are far larger."""

    dimensions = 1
    defaults = MappingProxyType(
        {
            "train_data": 12,
            "train_examples": 4000,
            "fresh_examples": True,
            "model": "transformer",
            "causal": True,
            "width": 48,
            "max_iters": 12,
            "alpha": 0.5,
            "label_smoothing": 0.1,
            "optimizer": "muon",
            "lr": 0.01,
            "weight_decay": 0.1,
            "scheduler": "cosine",
            "lr_milestones": (),
            "warmup_epochs": 0,
            "warmup_updates": 50,
            "batch_size": 32,
            "epochs": 12,
        }
    )
