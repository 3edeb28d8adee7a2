"""Keeping freed memory for the next tensor, which otherwise spends its time on page faults."""

from functools import cache

import numpy as np

LARGEST_REUSED_BYTES = 31 * 2**20


@cache
def reuse_freed_memory() -> None:
    """glibc gives large blocks back to the system, until a block that large has been freed once.

    This is the dynamic threshold of mallopt(3). The block is never touched, so it costs nothing.
    """
    np.empty(LARGEST_REUSED_BYTES, np.uint8)
