"""The optimizers, one kind in each file, and the learning rate as a function of time."""
