"""Batches whose random choices a test decides."""

import itertools
from unittest import mock

import numpy as np

from dtcore.methods.base import Batch


def batch_with(inputs, targets, unroll):
    """Return a batch whose stream makes `Unroll.draw` return `unroll`."""
    draws = itertools.cycle([unroll.n, unroll.k - 1])
    stream = mock.Mock(random_raw=mock.Mock(side_effect=draws))
    return Batch(inputs, targets, stream)


def seeded_batch(inputs, targets=None, seed=0):
    return Batch(inputs, targets, np.random.PCG64(seed))
