"""Train and test one network, with only torch and numpy.

Start reading at `train/loop.py`, and then `train/update.py`. `README.md` lists, in order, the files
that make up one training. Nothing is imported here, so settings and problems load without torch.
"""
