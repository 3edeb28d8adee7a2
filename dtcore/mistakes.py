"""Finding settings that are each valid alone, but make no run together."""

from collections.abc import Iterator
from dataclasses import replace

from dtcore.config import GENERATED, Mistake, Settings
from dtcore.methods import method_of
from dtcore.models import MODELS, model_of
from dtcore.optim import choices
from dtcore.problems import PROBLEMS, SequenceProblem, SizedProblem, options_of, problem_of
from dtcore.problems.base import PROBLEM_OPTIONS

RELATED = (
    *("train_data", "train_examples", "fresh_examples", "input_bits", "batch_size"),
    *("train_mix", "curriculum", "val_data", "val_examples"),
    *("model", "width", "group_norm", "patch_size"),
    *(
        "max_iters",
        "alpha",
        "halting",
        "ponder_target",
        "method",
        "optimizer",
        "loops",
        "halting_reads",
    ),
)
"""The settings that such a mistake can involve. A search is checked at their extremes."""


def mistakes(settings: Settings) -> Iterator[Mistake]:
    problem, model = problem_of(settings), model_of(settings)
    if model.reads_tokens != isinstance(problem, SequenceProblem):
        fitting = [name for name, each in MODELS.items() if each.reads_tokens != model.reads_tokens]
        cause = f'is "{settings.model}", which does not fit {settings.problem}.'
        yield "model", f"{cause} Choose from: {', '.join(fitting)}."
        return
    yield from option_mistakes(settings)
    yield from problem.mistakes(settings)
    yield from method_of(settings).mistakes()
    yield from choices.mistakes(settings)
    if reason := size_refusal(settings, settings.train_data):
        yield "train_data", f"is {settings.train_data}, but {reason}"
    else:
        yield from model.mistakes(settings)
    yield from _other_sizes(settings)


def option_mistakes(settings: Settings) -> Iterator[Mistake]:
    for name in (name for name in PROBLEM_OPTIONS if getattr(settings, name)):
        if name not in dict(options_of(settings)):
            owner = next(key for key, each in PROBLEMS.items() if name not in each.ignores)
            yield name, f"is for {owner}, and the problem is {settings.problem}. Remove it."
        elif (source := settings.data_source) != GENERATED:
            yield name, f'is for generated examples, and those of "{source}" are stored.'


def _other_sizes(settings: Settings) -> Iterator[Mistake]:
    sizes, sized = settings.train_sizes, isinstance(problem_of(settings), SizedProblem)
    others = [("train_mix", "has", size) for size in settings.train_mix]
    others += [("val_data", "is", settings.val_data)] if settings.val_data else []
    for name, verb, size in others:
        if not sized:
            yield name, f"needs a problem with sizes, and {settings.problem} has none. Remove it."
        elif reason := size_refusal(settings, size):
            yield name, f"{verb} {size}, but {reason}"
        elif name == "train_mix":
            yield from model_of(settings).mistakes(replace(settings, train_data=size))
    if settings.curriculum and not settings.train_mix:
        yield "curriculum", "is true, but there is only one size. Give more in train_mix."
    elif settings.curriculum and settings.epochs < len(sizes):
        cause = f"needs an epoch for each of its {len(sizes)} sizes"
        yield "curriculum", f"{cause}, but epochs is {settings.epochs}. Raise that."


def size_refusal(settings: Settings, size: int) -> str | None:
    """Why this run's net cannot take examples of this size, if it cannot."""
    problem = problem_of(settings)
    refusal = problem.refuse_size(size) if isinstance(problem, SizedProblem) else None
    return (
        refusal
        or problem.refuse_for(size, settings)
        or model_of(settings).refuse_size(size, settings)
    )
