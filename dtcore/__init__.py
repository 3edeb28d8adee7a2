"""Train and measure one network, with only torch and numpy. Start reading at `train.py`.

Nothing is imported here, so that the settings and the problems load without torch.
"""
