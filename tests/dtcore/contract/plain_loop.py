"""The reference: what a researcher would write, given the same examples in the same order."""

import math

import torch
from torch.nn import functional

from dtcore.data import epoch_stream, splits_for
from dtcore.devices import fast_paths
from dtcore.devices.seeding import seeded, seeded_with
from dtcore.train.batches import Batches

CPU = torch.device("cpu")


def logits_of(network, inputs, iterations):
    state, context = network.start(inputs)
    for done in range(iterations):
        state = network.step(state, context, done)
    return network.read(state)


def cross_entropy(network, inputs, targets, iterations):
    return functional.cross_entropy(logits_of(network, inputs, iterations), targets)


@fast_paths.without(*fast_paths.ALL)
def train_plainly(settings, network_class, make_optimizer, loss_of):
    """Return the trained net, and a moving average of its parameters that decays by a half."""
    with seeded_with(settings.seed):
        network = network_class(settings)
        if any(map(torch.nn.parameter.is_lazy, network.parameters())):
            logits_of(network.eval(), torch.zeros(2, 1, settings.train_data), 1)
            network.train()
    optimizer = make_optimizer(network)
    cosine = lambda epoch: (1 + math.cos(math.pi * epoch / settings.epochs)) / 2  # noqa: E731
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, cosine)
    average = {name: weight.detach().clone() for name, weight in network.named_parameters()}
    batches = Batches(settings, splits_for(settings).train, CPU)
    for epoch in range(settings.epochs):
        with seeded(CPU, settings.seed, epoch):
            for inputs, targets in batches.epoch(epoch_stream(settings, epoch)):
                network.zero_grad()
                loss_of(network, inputs, targets, settings.max_iters).backward()
                optimizer.step()
                for name, weight in network.named_parameters():
                    average[name] = (average[name] + weight.detach()) / 2
        schedule.step()
    return network, average
