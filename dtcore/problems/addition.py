"""The running sum of a few numbers. Digits come units first, in inputs and in targets.

A row is `[5, size]`: each number's digits plus 1, with 0 for none.
"""

import numpy as np

from dtcore.problems.base import Encoded, GeneratedProblem, Rows, Tensor
from dtcore.problems.sequences import SequenceProblem, graves_defaults, one_hot, up_to

TOKENS = MOST_DIGITS = 5
BLANK = 10
PLACES = 10 ** np.arange(MOST_DIGITS + 1)


class Addition(SequenceProblem, GeneratedProblem):
    name = "addition"
    channels = 10 * MOST_DIGITS
    classes = BLANK + 1
    outputs = len(PLACES)
    difficulty_name = "Digits"
    defaults = graves_defaults(train_data=MOST_DIGITS, width=512, batch_size=32, max_iters=20)

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        draws = stream.random_raw((count, TOKENS, 2 + size))
        digits = (1 + draws[:, :, 2:] % 10) * up_to(draws[:, :, 0], size)
        return (digits * up_to(draws[:, 0, 1], TOKENS)[:, :, None]).astype(np.uint8)

    def encode(self, rows: Rows) -> Encoded:
        numbers = (np.maximum(rows, 1) - 1) @ PLACES[: rows.shape[2]]
        shifted = numbers.cumsum(axis=1)[:, :, None] // PLACES
        digits = np.where((shifted > 0) | (PLACES == 1), shifted % 10, BLANK)
        targets = digits * (rows[:, :, :1] > 0)
        targets[:, 0] = 0
        return one_hot(rows, 10, MOST_DIGITS), targets.astype(np.uint8)

    def present(self, inputs: Tensor) -> Tensor:
        return inputs.any(dim=1)

    def answered(self, inputs: Tensor) -> Tensor:
        answered = self.present(inputs)
        answered[:, 0] = False
        return answered

    def difficulties(self, inputs: Tensor) -> Tensor:
        return inputs.sum(dim=1).long()

    def refuse_size(self, size: int) -> str | None:
        return f"a number has at most {MOST_DIGITS} digits." if size > MOST_DIGITS else None

    def describe(self, size: int) -> str:
        return f"numbers of up to {size} digits"

    def positions(self, size: int) -> int:
        return TOKENS
