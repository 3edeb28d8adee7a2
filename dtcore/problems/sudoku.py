"""Sudoku. The size is the number of blanks, and only those are scored.

Tokens and classes 0 to 8 are the digits 1 to 9, and the token 9 is a blank. A row is 91 bytes: the
solution's 81 digits, with `GIVEN` added where the puzzle shows them, the number of blanks, the
board's `BoardUse`, and 8 bytes that are the same for every copy of it under the symmetries.
"""

from collections.abc import Sequence
from enum import IntFlag
from types import MappingProxyType
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from dtcore.config.declaration import About
from dtcore.problems.base import Encoded, Picture, PooledProblem, Rows, Stream, Tensor

CELLS, BLANK, GIVEN = 81, 9, 16
BLANKS_AT, USE_AT, DIGEST_AT, ROW_BYTES = 81, 82, 83, 91
AUGMENT = About("In training, apply a random symmetry of Sudoku to each board.")
_BOX_COLOURS = np.array([[250, 250, 250], [222, 226, 232]], dtype=np.uint8)


class BoardUse(IntFlag):
    """Whether a board may be used for training, for tests or for both."""

    TRAINING = 1
    TESTS = 2
    ANY = 3


class Sudoku(PooledProblem):
    """The defaults come from no paper, and suit a CPU."""

    name = "sudoku"
    dimensions, classes, vocabulary = 2, 9, 10
    symbols = (*"123456789", " ")
    defaults = MappingProxyType(
        {
            "data_source": "sudoku",
            "train_data": 64,
            "train_examples": None,
            "augment": True,
            "model": "peers",
            "width": 16,
            "max_iters": 8,
            "alpha": 0.5,
            "optimizer": "muon",
            "lr": 0.01,
            "weight_decay": 0.05,
            "clip": 1.0,
            "scheduler": "cosine",
            "lr_milestones": (),
            "warmup_epochs": 0,
            "warmup_updates": 50,
            "batch_size": 16,
            "epochs": 4,
        }
    )

    def __init__(self, augment: Annotated[bool, AUGMENT] = False) -> None:
        self.augment = self.augments_training = augment

    def encode(self, rows: Rows) -> Encoded:
        cells = rows[:, :CELLS].reshape(-1, 9, 9)
        digits, given = cells % GIVEN, cells >= GIVEN
        return np.where(given, digits, BLANK), np.where(given, 0, digits)

    def encode_for(self, rows: Rows, split: Stream, key: Sequence[int]) -> Encoded:
        if self.augment and split == "train":
            rows = augmented(rows[:, :CELLS], np.random.PCG64(key))
        return self.encode(rows)

    def scored(self, inputs: Tensor) -> Tensor:
        return inputs == BLANK

    def wrong_positions(self, predicted: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """A board may have several solutions, and any that keeps to the rules is right."""
        bits = (1 << predicted.where(inputs == BLANK, inputs)).reshape(-1, 3, 3, 3, 3)
        wrong = predicted != targets
        # Nine powers of two add up to 511 only if they all differ.
        rows, columns, boxes = (bits.sum(dim=axes) == 511 for axes in ((3, 4), (1, 2), (2, 4)))
        return wrong & ~(rows & columns & boxes).flatten(1).all(dim=1)[:, None, None]

    def content_of(self, rows: Rows) -> Rows:
        return rows[:, DIGEST_AT:]

    def sizes_for(self, rows: Rows, stream: Stream) -> NDArray[np.uint8]:
        use = BoardUse.TRAINING if stream in ("train", "validation") else BoardUse.TESTS
        return np.where(rows[:, USE_AT] & use.value, rows[:, BLANKS_AT], 0)

    def two_rows(self, size: int) -> Rows:
        return np.zeros((2, ROW_BYTES), dtype=np.uint8)

    def refuse_size(self, size: int) -> str | None:
        return f"a board has only {CELLS} cells." if size > CELLS else None

    def picture(self, row: Rows) -> Picture:
        colours = _BOX_COLOURS[(np.indices((9, 9)) // 3).sum(axis=0) % 2]
        return Picture(colours, super().picture(row).glyphs)

    def describe(self, size: int) -> str:
        return f"{size} blanks"

    def describe_range(self, first: int, last: int) -> str:
        return f"{first if first > 1 else 'up'} to {last} blanks"

    def positions(self, size: int) -> int:
        return CELLS


def augmented(cells: Rows, stream: np.random.BitGenerator) -> Rows:
    """Permute each board's digits, rows and columns at random, and transpose half the boards."""
    count = len(cells)

    def orders(*shape: int) -> NDArray[np.intp]:
        return stream.random_raw((count, *shape)).argsort(axis=-1, kind="stable")

    down, across = ((3 * orders(3)[:, :, None] + orders(3, 3)).reshape(-1, 9) for _ in range(2))
    places = 9 * down[:, :, None] + across[:, None]
    places = np.where(orders(2)[:, :1, None], places, places.transpose(0, 2, 1))
    moved = np.take_along_axis(cells, places.reshape(count, CELLS), axis=1)
    renamed = np.take_along_axis(orders(9).astype(np.uint8), moved % GIVEN, axis=1)
    return (renamed | (moved & GIVEN)).astype(np.uint8)
