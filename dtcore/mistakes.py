"""Finding settings that are each valid alone, but make no run together."""

from collections.abc import Iterator

from dtcore.config import Mistake, Settings
from dtcore.methods import method_of
from dtcore.models import MODELS, model_of
from dtcore.problems import SequenceProblem, SizedProblem, problem_of

RELATED = (
    *("train_data", "train_examples", "fresh_examples", "input_bits", "batch_size"),
    *("model", "width", "group_norm", "patch_size"),
    *("max_iters", "alpha", "halting", "ponder_target"),
)
"""The settings that such a mistake can involve. A search is checked at their extremes."""


def mistakes(settings: Settings) -> Iterator[Mistake]:
    problem, model = problem_of(settings), model_of(settings)
    if model.reads_tokens != isinstance(problem, SequenceProblem):
        fitting = [name for name, each in MODELS.items() if each.reads_tokens != model.reads_tokens]
        cause = f'is "{settings.model}", which does not fit {settings.problem}.'
        yield "model", f"{cause} Choose from: {', '.join(fitting)}."
        return
    yield from problem.mistakes(settings)
    yield from method_of(settings).mistakes()
    if reason := size_refusal(settings, settings.train_data):
        yield "train_data", f"is {settings.train_data}, but {reason}"
    else:
        yield from model.mistakes(settings)


def size_refusal(settings: Settings, size: int) -> str | None:
    """Why this run's net cannot take examples of this size, if it cannot."""
    problem = problem_of(settings)
    refusal = problem.refuse_size(size) if isinstance(problem, SizedProblem) else None
    return (
        refusal
        or problem.refuse_for(size, settings)
        or model_of(settings).refuse_size(size, settings)
    )
