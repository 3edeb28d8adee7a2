"""A metric of the user's own."""


def ones(logits, targets, inputs):
    return logits.argmax(1).float().flatten(1).mean(1)
