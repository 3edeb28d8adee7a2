"""Examples from a user's files, whose shapes and classes are those of the data set.

A row is `[*positions, bytes]`. A position's bytes are its inputs, as uint8 or as float32, and then
its target as int16, which is `UNSCORED` where it does not count. Examples of any other form,
such as tokens, are stored as `any_shape.py` describes.
"""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dtcore.config import Settings
from dtcore.config.defaults import USER_PROBLEM_DEFAULTS
from dtcore.problems.any_shape import pack_rows, unpack_rows
from dtcore.problems.base import Encoded, Rows, SizedProblem, Stream, Tensor, part_by_split

UNSCORED = -100
"""The target that torch's cross-entropy leaves out."""


class Layout(NamedTuple):
    """The shapes and the classes of a data set of arrays."""

    channels: int = 1
    classes: int = 2
    shapes: Mapping[str, Sequence[int]] = MappingProxyType({})
    """The shape of the positions in each list of the data set, by a name such as "train-9"."""
    examples: Mapping[str, int] = MappingProxyType({})
    form: Mapping[str, Any] = MappingProxyType({})
    """The `vocabulary`, the `tolerance` and each list's shape of `targets`. It is empty in the
    usual case, where inputs have channels and the target is a class at each position."""

    def sizes(self, split: str) -> list[int]:
        return sorted(int(name.partition("-")[2]) for name in self.shapes if name.startswith(split))

    def as_text(self) -> str:
        return json.dumps(self if self.form else self[:-1], sort_keys=True, separators=(",", ":"))

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(*json.loads(text or "[]"))


def as_rows(inputs: NDArray[Any], targets: NDArray[Any], *, as_bytes: bool) -> Rows:
    """Pack examples into rows. `inputs` are `[examples, channels, *positions]`."""
    channels = np.ascontiguousarray(np.moveaxis(inputs, 1, -1), np.uint8 if as_bytes else "<f4")
    answers = np.ascontiguousarray(targets[..., None], "<i2")
    return np.concatenate([channels.view(np.uint8), answers.view(np.uint8)], axis=-1)


class Arrays(SizedProblem):
    """A subclass may override `transform`, and then `channels` and `classes` to suit it."""

    name = "arrays"
    fallback_defaults = MappingProxyType(USER_PROBLEM_DEFAULTS | {"train_examples": None})
    layout = Layout()
    part = staticmethod(part_by_split)

    @classmethod
    def options_in(cls, settings: Settings) -> dict[str, Any]:
        return {"layout": settings.layout}

    @classmethod
    def with_options(cls, options: dict[str, Any]) -> Self:
        """A subclass's `__init__` takes only its settings, so the layout is set afterwards."""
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
    def encodes_randomly(self) -> bool:  # type: ignore[override]
        return type(self).transform is not Arrays.transform

    def transform(
        self, inputs: NDArray[np.float32], targets: NDArray[Any], split: Stream, random: Any
    ) -> Encoded:
        """Change a batch as it is read. `random` is a numpy generator that the run seeds."""
        return inputs, targets

    def encode(self, rows: Rows) -> Encoded:
        return self.encode_for(rows, "test", [0])

    def encode_for(self, rows: Rows, split: Stream, key: Sequence[int]) -> Encoded:
        inputs, targets = unpack_rows(rows) if rows.ndim == 2 else self._unpacked(rows)
        inputs, targets = self.transform(inputs, targets, split, np.random.default_rng(key))
        input_type = None if self.vocabulary else np.float32
        target_type = None if self.tolerance is None else np.float32
        return np.ascontiguousarray(inputs, input_type), np.ascontiguousarray(targets, target_type)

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
        return math.prod(self.layout.shapes.get(self._list_for(size), ()))

    def two_rows(self, size: int) -> Rows:
        layout, name = self.layout, self._list_for(size)
        if not layout.form:
            return np.zeros((2, *layout.shapes[name], layout.channels + 2), dtype=np.uint8)
        if layout.form.get("vocabulary"):
            inputs: NDArray[Any] = np.zeros((2, *layout.shapes[name]), np.int32)
        else:
            inputs = np.zeros((2, layout.channels, *layout.shapes[name]), np.float32)
        target_type = np.int32 if layout.form.get("tolerance") is None else np.float32
        return pack_rows(inputs, np.zeros((2, *layout.form["targets"][name]), target_type))

    def _list_for(self, size: int) -> str:
        """Name a list of this size, or else any: a test may use a size of another data set."""
        names = (f"train-{size}", f"test-{size}", *self.layout.shapes)
        return next((name for name in names if name in self.layout.shapes), "")
