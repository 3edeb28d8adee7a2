"""How hard a set of examples is: one size, a span of sizes, or a window of a sorted list.

All three have the same properties, so that most code need not ask which one it has:

- `size` is the size that a net must be able to take. A window has none.
- `largest` is the number at the hard end, and `middle` is its place on a plot's axis.
- `as_numbers` is its form in ids and tables, and `as_in_a_spec` is how a spec writes it.
"""

from dataclasses import dataclass

from dtcore.problems.base import Problem


@dataclass(frozen=True)
class Size:
    """Examples of one size, such as 512 bits."""

    size: int

    @property
    def largest(self) -> int:
        return self.size

    middle = as_numbers = as_in_a_spec = largest

    def in_words(self, problem: Problem) -> str:
        return problem.describe(self.size)


@dataclass(frozen=True)
class Span:
    """Examples of every size from `least` to `most`, such as Sudoku with 47 to 64 blanks."""

    least: int
    most: int

    @property
    def largest(self) -> int:
        return self.most

    size = middle = largest

    @property
    def as_numbers(self) -> tuple[int, int]:
        return self.least, self.most

    @property
    def as_in_a_spec(self) -> dict[str, int]:
        return {"from": self.least, "to": self.most}

    def in_words(self, problem: Problem) -> str:
        return problem.describe_range(self.least, self.most)


@dataclass(frozen=True)
class Window:
    """The examples from `start` up to `stop` of a list that is sorted from easy to hard."""

    start: int
    stop: int
    size = None

    @property
    def length(self) -> int:
        return self.stop - self.start

    @property
    def largest(self) -> int:
        return self.stop

    @property
    def middle(self) -> float:
        return (self.start + self.stop) / 2

    @property
    def as_numbers(self) -> tuple[int, int]:
        return self.start, self.stop

    as_in_a_spec = as_numbers

    def in_words(self, problem: Problem) -> str:
        return problem.describe_range(self.start, self.stop)


Difficulty = Size | Span | Window
