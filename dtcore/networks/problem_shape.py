"""What the built-in nets need to know of a problem's inputs and targets, on a line or a grid."""

from typing import NamedTuple, Self

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.plugins.classes import is_built_in
from dtcore.problems import Arrays, problem_of


class ProblemShape(NamedTuple):
    dimensions: int
    inputs: int
    """The number of input channels, or the size of the vocabulary."""
    has_tokens: bool
    outputs: int
    one_label: bool
    """Whether an example has a single target, as opposed to one at each position."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        problem = problem_of(settings)
        has_tokens = bool(problem.vocabulary)
        outputs = problem.classes if problem.tolerance is None else 1
        if is_built_in(type(problem)) and not isinstance(problem, Arrays):
            channels = problem.vocabulary or problem.channels
            return cls(problem.dimensions, channels, has_tokens, outputs, one_label=False)

        # A user's problem need not declare its shapes, so read them from two examples.
        inputs, targets = problem.encode(problem.two_rows(settings.train_data))
        positions = problem.positions_in(inputs)
        if len(positions) not in (1, 2) or targets.shape[1:] not in (positions, ()):
            raise SettingError(
                "model",
                f"is {settings.model}, which cannot take inputs of the shape {inputs.shape[1:]} "
                f"and targets of {targets.shape[1:]}. The built-in nets need a line or a grid, "
                "with a target at each position or one for the whole example.",
            )
        channels = problem.vocabulary or inputs.shape[1]
        return cls(len(positions), channels, has_tokens, outputs, one_label=targets.ndim == 1)
