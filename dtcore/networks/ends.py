"""What our nets need to know of a problem's inputs and targets, on a line or a grid."""

from typing import NamedTuple

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.plugins.classes import is_ours
from dtcore.problems import Arrays, problem_of


class Ends(NamedTuple):
    dimensions: int
    inputs: int
    """Channels, or the size of the vocabulary."""
    has_tokens: bool
    outputs: int
    one_label: bool
    """Whether a whole example has one target, as opposed to each position."""

    @classmethod
    def of(cls, settings: Settings) -> "Ends":
        problem, one_label = problem_of(settings), False
        if isinstance(problem, Arrays) or not is_ours(type(problem)):
            inputs, targets = problem.encode(problem.two_rows(settings.train_data))
            positions, one_label = problem.positions_in(inputs), targets.ndim == 1
            if len(positions) not in (1, 2) or targets.shape[1:] not in (positions, ()):
                found = f"inputs of the shape {inputs.shape[1:]} and targets of {targets.shape[1:]}"
                way_out = "Ours need a target at each position of a line or a grid, or one in all."
                raise SettingError(
                    "model", f"is {settings.model}, which cannot take {found}. {way_out}"
                )
            given, dimensions = problem.vocabulary or inputs.shape[1], len(positions)
        else:
            given, dimensions = problem.vocabulary or problem.channels, problem.dimensions
        outputs = problem.classes if problem.tolerance is None else 1
        return cls(dimensions, given, bool(problem.vocabulary), outputs, one_label)
