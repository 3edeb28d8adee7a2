"""Examples from a user's files, whose shapes and classes are those of the data set.

A row is `[*positions, bytes]`. A position's bytes are its inputs, as uint8 or as float32, and then
its target as int16, which is `UNSCORED` where it does not count. Examples of any other form,
such as tokens, have the rows of `free_rows.py`.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtcore.config import Settings
from dtcore.config.defaults import STARTING_POINT
from dtcore.problems.base import Encoded, Rows, SizedProblem, Stream, part_by_split
from dtcore.problems.free_rows import packed, unpacked

if TYPE_CHECKING:
    from torch import Tensor

UNSCORED = -100
"""The target that torch's cross-entropy leaves out."""


class Layout(NamedTuple):
    channels: int = 1
    classes: int = 2
    shapes: Mapping[str, Sequence[int]] = MappingProxyType({})
    """The positions of each part, such as "train-9"."""
    examples: Mapping[str, int] = MappingProxyType({})
    form: Mapping[str, Any] = MappingProxyType({})
    """Unless it has a class at each position of some channels: its `vocabulary`, its `tolerance`,
    and the shape of each part's `targets`."""

    def sizes(self, split: str) -> list[int]:
        return sorted(int(part.partition("-")[2]) for part in self.shapes if part.startswith(split))

    def as_text(self) -> str:
        return json.dumps(self if self.form else self[:-1], sort_keys=True, separators=(",", ":"))

    @classmethod
    def of(cls, text: str) -> Layout:
        return cls(*json.loads(text or "[]"))


def as_rows(inputs: NDArray[Any], targets: NDArray[Any], *, as_bytes: bool) -> Rows:
    """`inputs` are `[examples, channels, *positions]`."""
    channels = np.ascontiguousarray(np.moveaxis(inputs, 1, -1), np.uint8 if as_bytes else "<f4")
    answers = np.ascontiguousarray(targets[..., None], "<i2")
    return np.concatenate([channels.view(np.uint8), answers.view(np.uint8)], axis=-1)


class Arrays(SizedProblem):
    """A subclass may override `transform`, and then `channels` and `classes` to suit it."""

    name = "arrays"
    fallbacks = MappingProxyType(STARTING_POINT | {"train_examples": None})
    layout = Layout()
    part = staticmethod(part_by_split)

    @classmethod
    def options_in(cls, settings: Settings) -> dict[str, Any]:
        return {"layout": settings.layout}

    @classmethod
    def with_options(cls, options: dict[str, Any]) -> Arrays:
        """A subclass's `__init__` has only its own settings, so the layout is given afterwards."""
        problem = cls(**{name: value for name, value in options.items() if name != "layout"})
        problem.layout = Layout.of(options.get("layout", ""))
        for name in ("vocabulary", "tolerance"):
            if getattr(problem, name) is None:
                setattr(problem, name, problem.layout.form.get(name))
        return problem

    @cached_property
    def channels(self) -> int:  # type: ignore[override]
        return self.layout.channels

    @cached_property
    def classes(self) -> int:  # type: ignore[override]
        return self.layout.classes

    @cached_property
    def dimensions(self) -> int:  # type: ignore[override]
        return max(map(len, self.layout.shapes.values()), default=1)

    @cached_property
    def draws_as_it_encodes(self) -> bool:  # type: ignore[override]
        return type(self).transform is not Arrays.transform

    def transform(
        self, inputs: NDArray[np.float32], targets: NDArray[Any], split: Stream, random: Any
    ) -> Encoded:
        """Change a batch as it is read. `random` is a numpy generator, and repeats with the run."""
        return inputs, targets

    def encode(self, rows: Rows) -> Encoded:
        return self.encode_for(rows, "test", [0])

    def encode_for(self, rows: Rows, split: Stream, key: Sequence[int]) -> Encoded:
        inputs, targets = unpacked(rows) if rows.ndim == 2 else self._unpacked(rows)
        changed = self.transform(inputs, targets, split, np.random.default_rng(key))
        kinds = (
            None if self.vocabulary else np.float32,
            None if self.tolerance is None else np.float32,
        )
        return np.ascontiguousarray(changed[0], kinds[0]), np.ascontiguousarray(
            changed[1], kinds[1]
        )

    def _unpacked(self, rows: Rows) -> Encoded:
        stored = np.ascontiguousarray(rows[..., :-2])
        stored = stored if stored.shape[-1] == self.layout.channels else stored.view("<f4")
        inputs = np.moveaxis(stored, -1, 1).astype(np.float32, order="C")
        return inputs, np.ascontiguousarray(rows[..., -2:]).view("<i2")[..., 0]

    def counted_positions(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return targets != UNSCORED if self.tolerance is None else ~targets.isnan()

    def wrong_positions(self, predicted: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        wrong = super().wrong_positions(predicted, inputs, targets)
        return wrong & self.counted_positions(inputs, targets)

    def positions(self, size: int) -> int:
        return math.prod(self.layout.shapes.get(self._part_like(size), ()))

    def two_rows(self, size: int) -> Rows:
        layout, part = self.layout, self._part_like(size)
        if not layout.form:
            return np.zeros((2, *layout.shapes[part], layout.channels + 2), dtype=np.uint8)
        channels = [] if layout.form.get("vocabulary") else [layout.channels]
        inputs = np.zeros(
            (2, *channels, *layout.shapes[part]), np.float32 if channels else np.int32
        )
        kind = np.int32 if layout.form.get("tolerance") is None else np.float32
        return packed(inputs, np.zeros((2, *layout.form["targets"][part]), kind))

    def _part_like(self, size: int) -> str:
        """Another size set may have a size that this one lacks, for which any stands in."""
        own = (part for part in (f"train-{size}", f"test-{size}") if part in self.layout.shapes)
        return next(own, next(iter(self.layout.shapes), ""))
