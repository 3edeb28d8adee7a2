"""Ordinary optimizers and losses."""

import torch
from torch.nn import functional

from dtcore.methods import Loss, Progressive
from tests.dtcore.contract.plain_loop import cross_entropy, logits_of


class NoDecayOnBiases(torch.optim.AdamW):
    def __init__(self, params, lr, weight_decay):
        weights = [weight for group in params for weight in group["params"]]
        groups = [
            {"params": [weight for weight in weights if weight.dim() > 1]},
            {"params": [weight for weight in weights if weight.dim() < 2], "weight_decay": 0.0},
        ]
        super().__init__(groups, lr=lr, weight_decay=weight_decay)


class RatesByName(torch.optim.SGD):
    def __init__(self, params, lr, weight_decay):
        shares = {"embed": 0, "mix": 0.1, "head": 1}
        groups = [
            {"params": [weight], "lr": lr * shares[name.partition(".")[0]]}
            for group in params
            for name, weight in zip(group["param_names"], group["params"], strict=True)
        ]
        super().__init__(groups, lr=lr, momentum=0.9, weight_decay=weight_decay)


class OnlyTheHead(torch.optim.SGD):
    def __init__(self, params, lr, weight_decay):
        named = dict(zip(params[0]["param_names"], params[0]["params"], strict=True))
        super().__init__(
            [named["head.weight"], named["head.bias"]], lr=lr, weight_decay=weight_decay
        )


def gradient_penalty(network, inputs, targets, iterations):
    inputs = inputs.clone().requires_grad_()
    logits = logits_of(network, inputs, iterations)
    (slope,) = torch.autograd.grad(logits.sum(), inputs, create_graph=True)
    return functional.cross_entropy(logits, targets) + slope.square().mean()


def flat_penalty(network, inputs, targets, iterations):
    weights = torch.nn.utils.parameters_to_vector(network.parameters())
    return cross_entropy(network, inputs, targets, iterations) + weights.abs().mean()


def weighted_classes(network, inputs, targets, iterations):
    """Its mean is over the weights of a batch's targets, so the examples affect each other."""
    logits = logits_of(network, inputs, iterations)
    return functional.cross_entropy(logits, targets, weight=torch.tensor([1.0, 9.0]))


class OwnLoss(Progressive):
    def __init__(self, settings, formula: str = "cross_entropy"):
        super().__init__(settings)
        self.formula = formula

    def loss(self, network, batch):
        formulas = gradient_penalty, flat_penalty, weighted_classes
        (chosen,) = (formula for formula in formulas if formula.__name__ == self.formula)
        return Loss(chosen(network, batch.inputs, batch.targets, self.settings.max_iters))
