"""Which finalist won each study, and the spec that runs it again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import yaml

from dtcore.config import LATER_SETTINGS
from dtsweep.scores import Score
from dtsweep.search.studies import sample_of
from dtsweep.spec.document import parse
from dtsweep.store.identity import ADDED_LATER, foreign, unused
from dtsweep.store.records import Cell, Evaluation
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store


def winners(cells: Sequence[Cell], store: Store) -> list[Cell]:
    """Each study's best finalist, by the objective. The test examples play no part."""
    best: dict[str, tuple[Score, Cell]] = {}
    for cell in cells:
        if cell.stage == "search" or cell.sample is None:
            continue
        score, study = objective_of(cell, store), cell.sample.study
        if score and (study not in best or score > best[study][0]):
            best[study] = score, cell
    return [cell for _, cell in best.values()]


def chosen(cells: Sequence[Cell], store: Store) -> list[Cell]:
    """The winners; with a cost, every finalist, because those are the Pareto front."""
    best = winners(cells, store)
    studies = {sample_of(cell).study for cell in best if sample_of(cell).cost}
    finalists = (cell for cell in cells if cell.sample and cell.stage != "search")
    return [cell for cell in finalists if sample_of(cell).study in studies] if studies else best


def winners_spec(sweep: str, cells: Sequence[Cell]) -> str:
    """One arm for each cell, with every setting spelt out, so that its runs are reused."""
    arms = {}
    for cell in cells:
        left_out = unused(cell.settings) | foreign(cell.settings) | {"seed"}
        settings = {name: v for name, v in cell.settings.flat().items() if name not in left_out}
        settings = {n: v for n, v in settings.items() if not _is_later_default(n, v, cell)}
        evaluate = [
            _entry(evaluation, cell) for evaluation in cell.evaluations[len(cell.objectives) :]
        ]
        if reference := cell.settings.init_from:
            settings["init_from"] = parse(reference.encode(), "init_from").content
        name = cell.name if sample_of(cell).cost else cell.place
        arms[name] = settings | {"evaluate": evaluate, "resources": vars(cell.resources)}
    spec = {
        "name": f"{sweep[:95]}_best",
        "description": f"The winning settings of the search {sweep}.",
        "seeds": list(cells[0].runs),
        "arms": arms,
    }
    return yaml.dump(
        spec, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def objective_of(cell: Cell, store: Store) -> Score | None:
    """A finalist's mean objective, once every seed has ended. One that diverged solves nothing."""
    sample, scores = sample_of(cell), []
    for trial in trials_of([cell], store):
        for test in cell.objectives:
            if trial.state == "diverged":
                scores.append(test.score([0] * test.iterations, [0], sample.metric))
            elif measured := trial.measured.get(test.name):
                scores.append(measured.score(sample.metric))
            else:
                return None
    as_begun = sample.score and sample.score.mean_accuracy is None
    return replace(Score.mean(scores), mean_accuracy=None) if as_begun else Score.mean(scores)


def _is_later_default(name: str, value: Any, cell: Cell) -> bool:
    """Another arm's class may have a setting of that name, which this value would not suit."""
    return (
        name in set(LATER_SETTINGS) - dict(cell.settings.own).keys() and value == ADDED_LATER[name]
    )


def _entry(evaluation: Evaluation, cell: Cell) -> dict[str, Any]:
    chosen = evaluation.selection
    entry: dict[str, Any] = {
        "name": evaluation.name,
        "data": chosen.data,
        "examples": chosen.count,
        "iterations": "auto" if evaluation.most else evaluation.iterations,
        "rule": evaluation.rule,
        "checkpoint": evaluation.checkpoint,
        "data_source": chosen.source,
    }
    if evaluation.rule == "settled":
        entry |= {"patience": evaluation.patience, "confidence": evaluation.confidence}
    if (loops := dict(chosen.options).get("loops", 0)) != cell.settings.loops:
        entry["loops"] = loops
    if evaluation.metrics:
        entry["metrics"] = evaluation.metrics
    if evaluation.precision == "trained":
        entry["precision"] = evaluation.precision
    if chosen.skip:  # Only the default takes examples from the middle of a list.
        del entry["data"]
    if evaluation.repeats == "allowed":
        entry["allow_overlap"] = True
    return entry


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True
