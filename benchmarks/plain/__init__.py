"""The plain loop: each net, loss and test as a researcher would write it in PyTorch.

It shares nothing with dtsweep but making the batches and judging an answer. It starts from the same
weights and takes the same random draws, so its results can be held equal to dtsweep's.
"""
