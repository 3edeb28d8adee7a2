"""Parity, copying and addition as lines of tokens (Fan et al. 2024, arXiv 2409.15647).

A row is the operands' bits. The input is the question, an equals sign, and padding. The answer
starts at the equals sign and is followed by one pad. Everything from there on is scored.
"""

from abc import abstractmethod

import numpy as np

from dtcore.problems.base import Encoded, Rows, Tensor
from dtcore.problems.tokens import TokenProblem

PAD, EQUALS, PLUS = 2, 3, 4


class _Question(TokenProblem):
    classes, vocabulary = PAD + 1, EQUALS + 1
    symbols = ("0", "1", "\u00b7", "=", "+")
    operands = 1

    @abstractmethod
    def answer(self, rows: Rows) -> Rows: ...

    def question(self, rows: Rows) -> Rows:
        return rows

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        return (stream.random_raw((count, self.operands * size)) >> np.uint64(63)).astype(np.uint8)

    def encode(self, rows: Rows) -> Encoded:
        question, answer = self.question(rows), self.answer(rows)
        asked = question.shape[1]
        inputs = np.pad(question, [(0, 0), (0, 1 + answer.shape[1])], constant_values=PAD)
        inputs[:, asked] = EQUALS
        return inputs, np.pad(answer, [(0, 0), (asked, 1)], constant_values=(0, PAD))

    def scored(self, inputs: Tensor) -> Tensor:
        return (inputs == EQUALS) | (inputs == PAD)


class TokenParity(_Question):
    name = "token_parity"

    def answer(self, rows: Rows) -> Rows:
        return np.bitwise_xor.reduce(rows, axis=1, keepdims=True)

    def describe(self, size: int) -> str:
        return f"parity of {size} bits"


class TokenCopy(_Question):
    name = "token_copy"

    def answer(self, rows: Rows) -> Rows:
        return rows

    def describe(self, size: int) -> str:
        return f"copies of {size} bits"


class TokenAddition(_Question):
    """The operands and their sum, which has one bit more, have their highest bits first."""

    name = "token_addition"
    vocabulary, operands = PLUS + 1, 2

    def question(self, rows: Rows) -> Rows:
        return np.insert(rows, rows.shape[1] // 2, PLUS, axis=1)

    def answer(self, rows: Rows) -> Rows:
        total: Rows = np.pad(np.add(*np.hsplit(rows, 2)), [(0, 0), (1, 0)])
        for place in range(total.shape[1] - 1, 0, -1):
            total[:, place - 1] += total[:, place] // 2
        return total % 2

    def describe(self, size: int) -> str:
        return f"sums of {size} bits"
