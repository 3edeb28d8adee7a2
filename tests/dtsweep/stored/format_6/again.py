"""A method that owns a layer, keeps a batch and reads a file."""

from pathlib import Path

from torch import nn

from dtcore.methods import Loss, Progressive


class Again(Progressive):
    previous = None

    def __init__(self, settings, again: float = 0.5):
        super().__init__(settings)
        self.again = again * float((Path(__file__).parent / "weight.txt").read_text())
        self.scale = nn.Linear(1, 1)

    def loss(self, network, batch):
        total = super().loss(network, batch).total + self.scale.weight.square().sum()
        if self.previous is not None:
            total = total + self.again * super().loss(network, self.previous).total
        self.previous = batch
        return Loss(total)
