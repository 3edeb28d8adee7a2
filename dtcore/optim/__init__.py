"""The optimizers, and the learning rate as a function of time."""
