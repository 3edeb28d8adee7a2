"""Settings that are each fine alone, but make no run together."""

from collections.abc import Iterator
from typing import NamedTuple

from dtcore.config import GENERATED, RECURRENT_MODELS, Settings
from dtcore.problems import CorpusProblem, SequenceProblem, SizedProblem, problem_of

RELATED = (
    *("train_data", "train_examples", "fresh_examples", "input_bits", "batch_size"),
    *("model", "width", "group_norm", "patch_size"),
    *("max_iters", "alpha", "halting", "ponder_target"),
)
"""The settings that can conflict."""


class Conflict(NamedTuple):
    setting: str
    sentence: str
    """It goes on from the setting's name."""


def conflicts(settings: Settings) -> Iterator[Conflict]:
    yield from _in_network(settings)
    yield from _in_data(settings)
    if settings.act:
        yield from _in_halting(settings)


def _in_network(settings: Settings) -> Iterator[Conflict]:
    sequential = isinstance(problem_of(settings), SequenceProblem)
    if settings.recurrent != sequential:
        fitting = ", ".join(RECURRENT_MODELS) if sequential else "dt, feedforward, dt_l"
        cause = f'is "{settings.model}", which does not fit {settings.problem}.'
        yield Conflict("model", f"{cause} Choose from: {fitting}.")
    elif settings.recurrent:
        if settings.alpha > 0:
            cause = f"is {settings.alpha:g}, but {settings.model} has no progressive loss."
            yield Conflict("alpha", f"{cause} Use 0.")
    elif settings.group_norm and settings.model in ("dt", "feedforward") and settings.width % 4:
        yield Conflict("width", f"is {settings.width}. With group_norm, use a multiple of 4.")


def _in_data(settings: Settings) -> Iterator[Conflict]:
    problem, size = problem_of(settings), settings.train_data
    if isinstance(problem, SizedProblem):
        if settings.train_examples is None:
            yield Conflict("train_examples", f"is null, but {settings.problem} needs a number.")
    elif (settings.train_examples or 0) > size:
        yield Conflict("train_examples", f"is more than the {size:,} of train_data. Lower it.")
    if reason := problem.refuse_for(size, settings):
        yield Conflict("train_data", f"is {size}, but {reason}")
    endless = settings.data_source == GENERATED or isinstance(problem, CorpusProblem)
    if settings.fresh_examples and not endless:
        cause = f'is true, but the data set "{settings.data_source}" is a fixed list.'
        yield Conflict("fresh_examples", f"{cause} Use false.")


def _in_halting(settings: Settings) -> Iterator[Conflict]:
    if settings.model == "feedforward":
        yield Conflict("halting", "is act, but a feedforward net cannot iterate. Use model: dt.")
    elif settings.alpha == 1 and not settings.recurrent:
        cause = "is 1, which leaves ACT no answer to learn from."
        yield Conflict("alpha", f"{cause} Use less than 1, or halting: none.")
    if (target := settings.ponder_target or 0) > settings.max_iters:
        cause = f"is {target:g}, but max_iters caps the steps at {settings.max_iters}."
        yield Conflict("ponder_target", f"{cause} Lower it, or raise the cap.")
