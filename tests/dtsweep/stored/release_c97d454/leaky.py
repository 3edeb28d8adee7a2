"""A net of the user's own, with a setting of its own."""

from dtcore.networks import DeepThinking


class Leaky(DeepThinking):
    def __init__(self, settings, leak: float = 0.5):
        super().__init__(settings)
        self.leak = leak

    def step(self, state, context, done):
        return super().step(state, context, done) + self.leak * state
