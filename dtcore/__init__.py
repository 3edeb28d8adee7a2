"""Train and measure one network. Needs only torch and numpy.

Nothing is imported here, so that `dtcore.config` and `dtcore.problems` load without torch.
"""
