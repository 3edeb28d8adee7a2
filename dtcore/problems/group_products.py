"""Running products in a group of permutations (Merrill et al. 2024, arXiv 2404.08819).

A row is the elements' numbers, in the lexical order of their permutations, so 0 is the identity.
The input is a start token and then those. The target at each is the product so far, which applies
the earlier elements first.
"""

from itertools import combinations, permutations
from typing import Annotated, Literal

import numpy as np

from dtcore.config.declaration import About
from dtcore.problems.base import Encoded, Rows, Tensor
from dtcore.problems.tokens import TokenProblem

Group = Annotated[Literal["s3", "a5", "s5"], About("The group of permutations.")]


class GroupProducts(TokenProblem):
    name = "group_products"

    def __init__(self, group: Group = "s3") -> None:
        elements = list(permutations(range(int(group[1]))))
        if group[0] == "a":  # The alternating group has the even permutations.
            elements = [p for p in elements if sum(a > b for a, b in combinations(p, 2)) % 2 == 0]
        numbers = {element: number for number, element in enumerate(elements)}
        products = [[numbers[tuple(b[i] for i in a)] for b in elements] for a in elements]
        self.group = group
        self.table = np.array(products, dtype=np.uint8)
        self.classes, self.vocabulary = len(elements), len(elements) + 1
        self.symbols = (*map(str, range(self.classes)), "\u25b8")

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        return (stream.random_raw((count, size)) % np.uint64(self.classes)).astype(np.uint8)

    def encode(self, rows: Rows) -> Encoded:
        targets = np.zeros((len(rows), rows.shape[1] + 1), dtype=np.uint8)
        for place, elements in enumerate(rows.T):
            targets[:, place + 1] = self.table[targets[:, place], elements]
        return np.pad(rows, [(0, 0), (1, 0)], constant_values=self.classes), targets

    def scored(self, inputs: Tensor) -> Tensor:
        return inputs != self.classes

    def describe(self, size: int) -> str:
        return f"{size} elements of {self.group.upper()}"
