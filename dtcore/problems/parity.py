"""Whether a vector has an odd count of +1. A row is the vector: 0, then 1 for +1 and 2 for -1.

Inputs are as long as their size. A net with more `input_bits` takes the rest to be 0. It then
never learns to read them, unless `scattered` spreads the entries over the whole vector.
"""

from typing import Annotated, Any, Self

import numpy as np

from dtcore.config import Settings
from dtcore.config.declaration import About
from dtcore.problems.base import Encoded, GeneratedProblem, Rows, Tensor
from dtcore.problems.sequences import SequenceProblem, graves_defaults, up_to

VALUES = np.array([0, 1, -1], dtype=np.float32)
INPUT_BITS = About(
    "The length of parity's vector. `null` is `train_data`.", ge=1, le=1e6, affects=("net",)
)
SCATTERED = About("Put parity's entries at random places in its vector.", added=True)


class Parity(SequenceProblem, GeneratedProblem):
    name = "parity"
    difficulty_name = "Bits"
    defaults = graves_defaults(train_data=64, model="rnn", width=128, batch_size=128)

    def __init__(
        self,
        input_bits: Annotated[int | None, INPUT_BITS] = None,
        scattered: Annotated[bool, SCATTERED] = False,
    ) -> None:
        self.spread_over = input_bits if scattered and input_bits else 0

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        return {"input_bits": settings.input_bits or settings.train_data}

    @classmethod
    def options_in(cls, settings: Settings) -> dict[str, Any]:
        """Unless the entries are scattered, the vector's length changes no example."""
        return {"scattered": cls.values_in_id(settings)["input_bits"]} if settings.scattered else {}

    @classmethod
    def with_options(cls, options: dict[str, Any]) -> Self:
        return cls(options.get("scattered"), scattered=bool(options))

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        length = self.spread_over
        draws = stream.random_raw((count, 1 + size + length))
        rows = ((1 + draws[:, 1 : 1 + size] % 2) * up_to(draws[:, 0], size)).astype(np.uint8)
        if not length:
            return rows
        places = draws[:, 1 + size :].argsort(axis=1, kind="stable")
        return np.take_along_axis(np.pad(rows, [(0, 0), (0, length - size)]), places, axis=1)

    def encode(self, rows: Rows) -> Encoded:
        odd = (rows == 1).sum(axis=1) % 2
        return VALUES[rows][:, :, None], odd.astype(np.uint8)[:, None, None]

    def input_channels(self, settings: Settings) -> int:
        return int(self.values_in_id(settings)["input_bits"])

    def refuse_for_run(self, size: int, settings: Settings) -> str | None:
        if size > (bits := self.input_channels(settings)):
            return f"the net's vector has {bits} entries. Set input_bits to {size} or more."
        return None

    def present(self, inputs: Tensor) -> Tensor:
        return inputs.any(dim=1)

    def difficulties(self, inputs: Tensor) -> Tensor:
        return inputs.count_nonzero(dim=1)

    def describe(self, size: int) -> str:
        return f"parity of up to {size} bits"

    def positions(self, size: int) -> int:
        return 1
