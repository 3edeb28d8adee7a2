"""The best move of a chess puzzle, as its two squares.

A row is 67 bytes, as the mover sees the board: 64 squares by rank then file (0 is empty, 1 to 6
the mover's K, Q, B, N, R, P, and 7 to 12 the opponent's), the move's two squares, and 1 when the
mover is black, whose ranks are flipped.
"""

from types import MappingProxyType

import numpy as np

from dtcore.problems.base import Encoded, Picture, Problem, Rows, Tensor

ROW_BYTES = 67
_GLYPHS = " ♔♕♗♘♖♙♚♛♝♞♜♟"
_SQUARE_COLOURS = np.array([[200, 205, 212], [250, 250, 250]], dtype=np.uint8)
_EMPTY_RUNS = {str(run): "\0" * run for run in range(1, 9)}
_SQUARES = {
    black: str.maketrans(_EMPTY_RUNS | {piece: chr(i) for i, piece in enumerate(pieces, start=1)})
    for black, pieces in ((False, "KQBNRPkqbnrp"), (True, "kqbnrpKQBNRP"))
}


def puzzle_row(fen: str, move: str) -> bytes:
    """Return the row for a valid position and its best move, which is in UCI notation."""
    placement, turn = fen.split()[:2]
    black = turn == "b"
    ranks = placement.translate(_SQUARES[black]).split("/")  # A FEN starts at the eighth rank.
    board = "".join(ranks if black else reversed(ranks)).encode()

    def square(name: str) -> int:
        rank = int(name[1]) - 1
        return 8 * (7 - rank if black else rank) + "abcdefgh".index(name[0])

    return board + bytes([square(move[:2]), square(move[2:4]), black])


class Chess(Problem):
    name = "chess"
    channels = 12
    dimensions = 2
    defaults = MappingProxyType(
        {
            "data_source": "official",
            "train_data": 600_000,
            "train_examples": None,
            "width": 512,
            "alpha": 0.5,
            "optimizer": "sgd",
            "lr": 1e-2,
            "epochs": 130,
            "lr_milestones": (100, 115),
            "batch_size": 300,
        }
    )

    def encode(self, rows: Rows) -> Encoded:
        planes = rows[:, :64, None] == np.arange(1, 13)
        targets = np.zeros((len(rows), 64), dtype=np.uint8)
        np.put_along_axis(targets, rows[:, 64:66], 1, axis=1)
        inputs = planes.astype(np.float32).reshape(-1, 8, 8, 12).transpose(0, 3, 1, 2)
        return inputs, targets.reshape(-1, 8, 8)

    def two_rows(self, size: int) -> Rows:
        return np.zeros((2, ROW_BYTES), dtype=np.uint8)

    def content_of(self, rows: Rows) -> Rows:
        return rows[:, :64]

    def predict(self, logits: Tensor, inputs: Tensor) -> Tensor:
        scores = logits[:, 1].flatten(1)
        answer = scores.new_zeros(scores.shape).scatter_(1, scores.topk(2).indices, 1)
        return answer.bool().view(-1, 8, 8)

    def picture(self, row: Rows) -> Picture:
        colours = _SQUARE_COLOURS[np.indices((8, 8)).sum(axis=0) % 2]
        return Picture(colours, [_GLYPHS[piece] for piece in row[:64]], upwards=True)

    def describe(self, size: int) -> str:
        return self.describe_range(0, size)

    def describe_range(self, first: int, last: int) -> str:
        return f"puzzles {first:,} to {last:,}"

    def positions(self, size: int) -> int:
        return 64
