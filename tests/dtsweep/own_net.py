"""A user's net that a test writes to its project's folder, with extra lines of its choice."""

TEXT = """\
import warnings
from torch import nn
from dtcore.networks import Network
{top}

class Mine(Network):
    def __init__(self, settings):
        super().__init__()
        width = settings.width
        self.first, self.last = nn.Linear(1, width), nn.Linear(width, 2)
        self.cell = nn.LSTM(width, width, batch_first=True)

    def start(self, inputs):
        state = self.first(inputs.flatten(2).transpose(1, 2))
        return state, state

    def step(self, state, context, done):
        {step}
        return self.cell(state + context)[0]

    def read(self, state):
        return self.last(state).transpose(1, 2)
"""


def write_net(project, step="", top=""):
    (project.root / "mine.py").write_text(TEXT.format(step=step, top=top))
