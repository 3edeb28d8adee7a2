# small.py
from dtcore.methods import Loss, Progressive


class SmallState(Progressive):
    def __init__(self, settings, shrink: float = 0.01):
        super().__init__(settings)
        self.shrink = shrink

    def extra_terms(self, states, logits, batch):
        return {"size": self.shrink * states[-1].square().mean()}


class EveryIteration(Progressive):
    def loss(self, network, batch):
        state, context = network.start(batch.inputs)
        losses = []
        for done in range(self.settings.max_iters):
            state = network.iterate(state, context, done)
            losses.append(self.cross_entropy(network.read(state), batch))
        return Loss(sum(losses) / len(losses), {"first": losses[0], "last": losses[-1]})


def margin(logits, targets, inputs):
    """A metric: by how much each example's likeliest class leads, where it leads least."""
    top = logits.topk(2, dim=1).values
    return (top[:, 0] - top[:, 1]).flatten(1).amin(dim=1)
