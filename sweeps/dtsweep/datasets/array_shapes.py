"""Working out from a file's array shapes what kind of examples it holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from dtsweep.text.errors import UserError


@dataclass(frozen=True)
class ArrayFlags:
    """The flags of `dtsweep data import` that say how to read ambiguous arrays."""

    channels: Literal["first", "last"] | None = None
    tokens: bool = False
    unscored: int | None = None
    """The target that marks a position which does not count."""
    classes: int | None = None
    tolerance: float | None = None
    """How close an answer must be. It is given only if the targets are real numbers."""


class Form(NamedTuple):
    tokens: bool
    is_standard: bool
    """Whether an example has channels on a line or a grid, and a class at each position."""


def form_of(file: Path, arrays: Mapping[str, NDArray[Any]], flags: ArrayFlags) -> Form:
    """Return the examples' form. For ambiguous shapes, raise an error that asks for a flag."""
    inputs, targets = arrays["inputs"].shape, arrays["targets"].shape

    def refusal(cause: str) -> UserError:
        return UserError(f"{file}: inputs has the shape {inputs}, and targets {targets}. {cause}")

    if len(inputs) < 2 or inputs[:1] != targets[:1]:
        raise refusal("The first axis of both must count the examples.")
    if 0 in (*inputs, *targets):
        raise refusal("It is empty.")
    if "scored" in arrays and (scored := arrays["scored"].shape) != targets:
        raise UserError(f"{file}: scored has the shape {scored}, but targets has {targets}.")
    are_integers = arrays["inputs"].dtype.kind in "iu"
    lacks_channels = inputs == targets or len(inputs) == 2
    if flags.tokens or (are_integers and lacks_channels and not flags.channels):
        return Form(tokens=True, is_standard=False)
    fits_first = inputs[:1] + inputs[2:] == targets
    fits_last = inputs[:-1] == targets
    say_which = "Say which, with `--channels first` or `--channels last`."
    if not flags.channels:
        if lacks_channels:
            raise refusal("Add the channels' axis with inputs[:, None], or add `--tokens`.")
        if fits_first and fits_last and inputs[1] > 1:
            raise refusal(f"The channels could be axis 1, or the last axis. {say_which}")
        if fits_last and not fits_first:
            raise refusal("If the channels are the last axis, add `--channels last`.")
        if not fits_first and inputs[1] > 1 and (are_integers or inputs[-1] < inputs[1]):
            cause = "They do not tell which axis has the channels."
            raise refusal(f"{cause} {say_which} Or add `--tokens`.")
    is_standard = fits_first and len(targets) in (2, 3) and flags.tolerance is None
    return Form(tokens=False, is_standard=is_standard)
