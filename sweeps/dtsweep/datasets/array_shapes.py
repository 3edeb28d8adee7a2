"""Telling from the shapes of a file's arrays what kind of examples they are, or asking."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from dtsweep.text.errors import UserError


@dataclass(frozen=True)
class Reading:
    """What the user says of files that could be read in two ways."""

    channels: Literal["first", "last"] | None = None
    tokens: bool = False
    unscored: int | None = None
    """The target that marks a position which does not count."""
    classes: int | None = None
    tolerance: float | None = None
    """Given where the targets are real numbers."""


class Form(NamedTuple):
    tokens: bool
    is_usual: bool
    """Whether it has channels on a line or a grid, and a class at each position."""


def form_of(file: Path, arrays: Mapping[str, NDArray[Any]], reading: Reading) -> Form:
    inputs, targets = arrays["inputs"].shape, arrays["targets"].shape

    def refusal(cause: str) -> UserError:
        return UserError(f"{file}: inputs has the shape {inputs}, and targets {targets}. {cause}")

    if len(inputs) < 2 or inputs[:1] != targets[:1]:
        raise refusal("The first axis of both must count the examples.")
    if 0 in (*inputs, *targets):
        raise refusal("It is empty.")
    if (scored := arrays["scored"].shape if "scored" in arrays else targets) != targets:
        raise UserError(
            f"{file}: scored has the shape {scored}, and needs that of targets, {targets}."
        )
    whole, said = arrays["inputs"].dtype.kind in "iu", reading.channels
    if reading.tokens or (whole and not said and (inputs == targets or len(inputs) == 2)):
        return Form(tokens=True, is_usual=False)
    first, last = inputs[:1] + inputs[2:] == targets, inputs[:-1] == targets
    either = "Say which, with `--channels first` or `--channels last`."
    if not said:
        if inputs == targets or len(inputs) == 2:
            raise refusal("Add the channels' axis with inputs[:, None], or add `--tokens`.")
        if first and last and inputs[1] > 1:
            raise refusal(f"The channels could be axis 1, or the last axis. {either}")
        if last and not first:
            raise refusal("If the channels are the last axis, add `--channels last`.")
        if not first and inputs[1] > 1 and (whole or inputs[-1] < inputs[1]):
            raise refusal(
                f"They do not tell which axis has the channels. {either} Or add `--tokens`."
            )
    return Form(False, first and len(targets) in (2, 3) and reading.tolerance is None)
