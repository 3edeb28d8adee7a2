"""Each case as dtsweep's settings, and as the pieces of the plain loop."""

import functools
from typing import Any, NamedTuple

import torch

from dtcore.data import splits_for
from dtcore.networks import DeepThinking
from dtcore.problems import settings_for
from dtcore.train.execution import AS_USUAL
from dtcore.train.loop import train_epochs
from dtcore.train.workers import ALONE
from tests.dtcore.contract import nets, reported, training
from tests.dtcore.contract.plain_loop import cross_entropy, train_plainly

BASE = {"train_data": 6, "train_examples": 20, "batch_size": 8, "width": 8, "max_iters": 2}
BASE |= {"epochs": 2, "alpha": 0.0, "clip": None, "scheduler": "cosine", "warmup_epochs": 0}
BASE |= {"lr": 0.02, "weight_decay": 0.01, "init_gain": 1.0, "blocks": 1}
BUILT_IN = {"adam": torch.optim.Adam, "sgd": functools.partial(torch.optim.SGD, momentum=0.9)}


class Case(NamedTuple):
    net: type = nets.Small
    optimizer: Any = "sgd"
    loss: Any = cross_entropy
    decays: bool = True

    def settings(self, **changes):
        values = BASE | {"model": _name(self.net), "optimizer": _name(self.optimizer)}
        if self.loss is not cross_entropy:
            values |= {"method": _name(training.OwnLoss), "formula": self.loss.__name__}
        return settings_for("prefix_sums", **values | self._decay() | changes)

    def ours(self, resume=None, execution=AS_USUAL, workers=ALONE, **changes):
        settings, options = self.settings(**changes), {"execution": execution, "workers": workers}
        return [*train_epochs(settings, splits_for(settings), "cpu", resume, **options)]

    def plain(self):
        def make_optimizer(network):
            names, weights = map(list, zip(*network.named_parameters(), strict=True))
            options = {"lr": BASE["lr"]} | ({"weight_decay": 0.01} if self.decays else {})
            kind = BUILT_IN.get(self.optimizer, self.optimizer)
            return kind([{"params": weights, "param_names": names}], **options)

        return train_plainly(self.settings(), self.net, make_optimizer, self.loss)

    def _decay(self):
        return {} if self.decays else {"weight_decay": 0.0}


def _name(kind):
    if kind is DeepThinking:
        return "dt"
    if isinstance(kind, str):
        return kind
    module = "torch.optim" if kind in vars(torch.optim).values() else kind.__module__
    return f"{module}:{kind.__name__}"


TORCHS = ("Adadelta", "Adafactor", "Adagrad", "Adamax", "ASGD", "NAdam", "RMSprop")
REPORTED_NETS = ("MergesInEval", "ReassignedBuffer", "Aliased", "OwnTeacher", "ExpertBias")
REPORTED_OPTIMIZERS = ("Wrapper", "KeepsAGroup", "OwnKey")
CASES = {
    name: Case(kind)
    for name, kind in vars(nets).items()
    if isinstance(kind, type) and kind.__module__ == nets.__name__
}
CASES |= {name: Case(optimizer=getattr(torch.optim, name)) for name in TORCHS}
CASES |= {
    "Rprop": Case(optimizer=torch.optim.Rprop, decays=False),
    "SparseEmbedding": Case(nets.SparseEmbedding, torch.optim.Adagrad, decays=False),
    "OnlySparse": Case(nets.OnlySparse, torch.optim.SparseAdam, decays=False),
    **{
        f"{n} under Adam": Case(getattr(nets, n), "adam")
        for n in ("Complex", "MixedTypes", "Strided")
    },
    **{name: Case(getattr(reported, name)) for name in REPORTED_NETS},
    **{name: Case(optimizer=getattr(reported, name)) for name in REPORTED_OPTIMIZERS},
    "NoDecayOnBiases": Case(optimizer=training.NoDecayOnBiases),
    "RatesByName": Case(optimizer=training.RatesByName),
    "OnlyTheHead": Case(optimizer=training.OnlyTheHead),
    "gradient_penalty": Case(DeepThinking, loss=training.gradient_penalty),
    "flat_penalty": Case(DeepThinking, loss=training.flat_penalty),
    "weighted_classes": Case(loss=training.weighted_classes),
}
CANNOT_BE_SPLIT = {"BatchNorm": "batch norm"}
CANNOT_BE_SPLIT |= dict.fromkeys(
    ("weighted_classes", "ExpertBias", "OwnTeacher"), "affect each other"
)
DRAWS_OTHER_NUMBERS_IN_PARTS = {"Dropout"}


def by_workers(execution, workers):
    torch.set_num_threads(1)
    for name in sorted(CASES.keys() - CANNOT_BE_SPLIT.keys()):
        yield name, CASES[name].ours(execution=execution, workers=workers)[-1]
