"""From a blueprint to a cell: its evaluations made concrete, and its runs named."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from dtcore.config import Settings
from dtcore.data import Selection, training_selections
from dtcore.problems import PROBLEMS, SizedProblem
from dtcore.problems.base import Stream
from dtsweep.blueprints import Blueprint
from dtsweep.datasets.catalog import Catalog
from dtsweep.identity import evaluation_id, run_id
from dtsweep.records import Cell, Evaluation
from dtsweep.spec.schema import EvaluationSpec, Next
from dtsweep.words import counted

GENERATED_EXAMPLES = 1000


def build_cell(
    blueprint: Blueprint,
    seeds: Sequence[int],
    catalog: Catalog,
    *,
    objective: EvaluationSpec | None = None,
    tests: bool = True,
) -> Cell:
    """With an `objective`, that is the cell's first evaluation."""
    settings = blueprint.settings()
    evaluations = resolve_tests(list(blueprint.evaluate.values()), settings) if tests else []
    if objective:
        searched = resolve(objective, settings, "search")
        evaluations.insert(0, replace(searched, name=f"objective: {searched.name}"))

    def named(evaluation: Evaluation) -> Evaluation:
        fingerprint = catalog.fingerprint(evaluation.selection.source, settings.problem)
        return replace(evaluation, id=fingerprint and evaluation_id(evaluation, fingerprint))

    data = catalog.fingerprint(settings.data_source, settings.problem)
    return Cell(
        arm=blueprint.arm,
        axes=blueprint.axes,
        settings=settings,
        runs={seed: data and run_id(replace(settings, seed=seed), data) for seed in seeds},
        evaluations=tuple(map(named, evaluations)),
        resources=blueprint.resources,
    )


def resolve_tests(entries: list[EvaluationSpec], settings: Settings) -> list[Evaluation]:
    """Names that were made from the options get longer where two would be the same."""
    evaluations = [resolve(entry, settings, "test") for entry in entries]
    uses = Counter(evaluation.name for evaluation in evaluations)

    def longer(each: Evaluation) -> Evaluation:
        examples = counted(each.selection.count, "example")
        return replace(
            each, name=f"{each.name}, {counted(each.iterations, 'iteration')}, {examples}"
        )

    return [
        longer(each) if uses[each.name] > 1 and entry.name is None else each
        for entry, each in zip(entries, evaluations, strict=True)
    ]


def resolve(entry: EvaluationSpec, settings: Settings, stream: Stream) -> Evaluation:
    problem = PROBLEMS[settings.problem]
    source, data = entry.data_source or settings.data_source, entry.data
    if data is None and not isinstance(problem, SizedProblem):
        # A stored set has no fresh examples at the training difficulty: use those held out.
        held_out = training_selections(settings)[1]
        selection = replace(held_out, source=source, count=entry.examples or held_out.count)
        name = f"held-out {problem.describe(selection.data)}"
    else:
        start = settings.train_data
        concrete = (start, start + data.next) if isinstance(data, Next) else data or start
        available = GENERATED_EXAMPLES if isinstance(concrete, int) else concrete[1] - concrete[0]
        selection = Selection(
            problem=problem.name,
            source=source,
            data=concrete,
            stream=stream,
            count=entry.examples or available,
        )
        name = f"the next {data.next:,}" if isinstance(data, Next) else problem.describe(concrete)

    options = [
        name,
        *([f"of {entry.data_source}"] if entry.data_source else []),
        *(["most confident answer"] if entry.rule == "max_confidence" else []),
        *(["last checkpoint"] if entry.checkpoint == "last" else []),
    ]
    return Evaluation(
        id=None,
        name=entry.name or ", ".join(options),
        selection=selection,
        iterations=entry.iterations or 2 * settings.max_iters,
        rule=entry.rule,
        checkpoint=entry.checkpoint,
    )
