"""Chains of logic gates. Each gate takes the latest bit P and the one before it, Q.

A row is `[10, 2 + size]`: for each token the older bit, the newer, and its gates, from 1, with 0
for none. After the first token the older bit is the previous target, and is shown as 0.
"""

import numpy as np

from dtcore.problems.base import Encoded, GeneratedProblem, Rows, Tensor
from dtcore.problems.sequences import SequenceProblem, graves_defaults, one_hot, up_to

TOKENS = MOST_GATES = 10
GATES = {  # Outputs for (P, Q) = 11, 10, 01, 00.
    "NOR": "0001",
    "Xq": "0010",
    "ABJ": "0100",
    "XOR": "0110",
    "NAND": "0111",
    "AND": "1000",
    "XNOR": "1001",
    "if/then": "1011",
    "then/if": "1101",
    "OR": "1110",
}
# `[gate, P, Q]`. Gate 0, an empty slot, outputs P, so a chain's answer passes through it.
_OUTPUT = np.array([list(map(int, t[::-1])) for t in ("1100", *GATES.values())]).reshape(-1, 2, 2)


class Logic(SequenceProblem, GeneratedProblem):
    name = "logic"
    channels = 2 + MOST_GATES * len(GATES)
    difficulty_name = "Gates"
    defaults = graves_defaults(train_data=MOST_GATES, width=128, batch_size=16)

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        draws = stream.random_raw((count, TOKENS, 4 + size))
        bits = draws[:, :, :2] % 2
        bits[:, 1:, 0] = 0
        gates = (1 + draws[:, :, 4:] % len(GATES)) * up_to(draws[:, :, 2], size)
        present = up_to(draws[:, 0, 3], TOKENS)
        return (np.concatenate([bits, gates], axis=2) * present[:, :, None]).astype(np.uint8)

    def encode(self, rows: Rows) -> Encoded:
        bits, gates = rows[:, :, :2], rows[:, :, 2:]
        # All tokens at once, for an older bit of 0 and of 1: `[2, batch, tokens]`.
        older, latest = np.indices((2, 1, 1), dtype=np.uint8)[0], bits[:, :, 1]
        for gate in gates.transpose(2, 0, 1):
            older, latest = latest, _OUTPUT[gate, latest, older]
        targets = np.zeros((len(rows), TOKENS, 1), dtype=np.uint8)
        carried = bits[:, 0, 0]
        for token in range(TOKENS):
            carried = np.where(carried, latest[1, :, token], latest[0, :, token])
            targets[:, token, 0] = carried
        hot = one_hot(gates, len(GATES), MOST_GATES)
        return np.concatenate([bits.transpose(0, 2, 1), hot], axis=1, dtype=np.float32), targets

    def present(self, inputs: Tensor) -> Tensor:
        return self.difficulties(inputs) > 0

    def difficulties(self, inputs: Tensor) -> Tensor:
        return inputs[:, 2:].sum(dim=1).long()

    def refuse_size(self, size: int) -> str | None:
        return f"a token has at most {MOST_GATES} gates." if size > MOST_GATES else None

    def describe(self, size: int) -> str:
        return f"up to {size} gates"

    def positions(self, size: int) -> int:
        return TOKENS
