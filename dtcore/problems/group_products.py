"""Running products in a group of permutations (Merrill et al. 2024, arXiv 2404.08819).

A row is the elements' numbers, in the lexical order of their permutations, so 0 is the identity.
The input is a start token and then those. The target at each is the product so far, which applies
the earlier elements first.
"""

from __future__ import annotations

from itertools import combinations, permutations
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from dtcore.config import Settings
from dtcore.config.declaration import About
from dtcore.problems.base import Encoded, Rows
from dtcore.problems.tokens import TokenProblem

if TYPE_CHECKING:
    from torch import Tensor

Group = Annotated[Literal["s3", "a5", "s5"], About("The group of permutations.")]


class GroupProducts(TokenProblem):
    name = "group_products"

    def __init__(self, group: Group = "s3") -> None:
        every = permutations(range(int(group[1])))
        even = group[0] == "a"
        elements = [
            p for p in every if not (even and sum(a > b for a, b in combinations(p, 2)) % 2)
        ]
        numbers = {element: number for number, element in enumerate(elements)}
        products = [
            [numbers[tuple(then[i] for i in first)] for then in elements] for first in elements
        ]
        self.group, self.table = group, np.array(products, dtype=np.uint8)
        self.classes, self.vocabulary = len(elements), len(elements) + 1
        self.symbols = (*map(str, range(self.classes)), "\u25b8")

    @classmethod
    def options_in(cls, settings: Settings) -> dict[str, Any]:
        return {} if (group := getattr(settings, "group", "s3")) == "s3" else {"group": group}

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        return (stream.random_raw((count, size)) % np.uint64(self.classes)).astype(np.uint8)

    def encode(self, rows: Rows) -> Encoded:
        targets = np.zeros((len(rows), rows.shape[1] + 1), dtype=np.uint8)
        for at, elements in enumerate(rows.T):
            targets[:, at + 1] = self.table[targets[:, at], elements]
        return np.pad(rows, [(0, 0), (1, 0)], constant_values=self.classes), targets

    def scored(self, inputs: Tensor) -> Tensor:
        return inputs != self.classes

    def describe(self, size: int) -> str:
        return f"{size} elements of {self.group.upper()}"
