# flood.py
import numpy as np

from dtcore.problems import GeneratedProblem


class Flood(GeneratedProblem):
    """Which squares of a grid can be reached from its centre?"""

    channels = 2
    dimensions = 2

    def __init__(self, walls: float = 0.3):
        self.walls = walls

    def generate(self, size, count, stream):
        """A row of bytes for each example. Here a byte is 1 for an open square."""
        draws = stream.random_raw((count, size * size)) / 2**64
        return (draws >= self.walls).astype(np.uint8)

    def encode(self, rows):
        """Inputs [batch, channels, size, size] and targets [batch, size, size]."""
        size = round(rows.shape[1] ** 0.5)
        free = rows.reshape(-1, size, size)
        centre = np.zeros_like(free)
        centre[:, size // 2, size // 2] = 1
        wet, before = centre, None
        while not np.array_equal(wet, before):
            edged, before = np.pad(wet, [(0, 0), (1, 1), (1, 1)]), wet
            near = (
                edged[:, :-2, 1:-1] | edged[:, 2:, 1:-1] | edged[:, 1:-1, :-2] | edged[:, 1:-1, 2:]
            )
            wet = wet | (near & free)
        return np.stack([free, centre], axis=1).astype(np.float32), wet
