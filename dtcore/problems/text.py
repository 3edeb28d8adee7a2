"""The next byte of a file. A row is a passage of `size + 1` bytes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dtcore.problems.base import CorpusProblem, Encoded, Rows, Stream, Tensor
from dtcore.problems.sequences import SequenceProblem, graves_defaults

PIECES = 20
SECTIONS = {"train": (0, 16), "validation": (16, 17), "search": (17, 18), "test": (18, PIECES)}
"""Which twentieths of the file each stream is cut from."""


class Text(SequenceProblem, CorpusProblem):
    name = "text"
    channels = classes = 256
    scores_each_token = True
    defaults = graves_defaults(data_source="text", train_data=100, width=512, batch_size=32)

    def passages(self, corpus: Rows, size: int, stream: Stream) -> Rows:
        start, stop = (len(corpus) // PIECES * edge for edge in SECTIONS[stream])
        return sliding_window_view(corpus[start:stop], size + 1)

    def smallest_corpus(self, size: int) -> int:
        return PIECES * (size + 1)

    def encode(self, rows: Rows) -> Encoded:
        hot = np.zeros((len(rows), rows.shape[1] - 1, self.channels), dtype=np.float32)
        np.put_along_axis(hot, rows[:, :-1, None], 1, axis=2)
        return hot.transpose(0, 2, 1), rows[:, 1:, None]

    def two_rows(self, size: int) -> Rows:
        return np.zeros((2, size + 1), dtype=np.uint8)

    def content_of(self, rows: Rows) -> Rows:
        return rows

    def present(self, inputs: Tensor) -> Tensor:
        return inputs.new_ones(len(inputs), inputs.shape[2]).bool()

    def describe(self, size: int) -> str:
        return f"passages of {size} bytes"

    def positions(self, size: int) -> int:
        return size
