"""Which finalist won each study, and the spec that runs it again."""

from collections.abc import Sequence
from typing import Any

import yaml

from dtsweep.store.identity import foreign, unused
from dtsweep.store.records import Cell, Evaluation, Score
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store


def winners(cells: Sequence[Cell], store: Store) -> list[Cell]:
    """Each study's best finalist, by the objective. The test examples play no part."""
    best: dict[str, tuple[Score, Cell]] = {}
    for cell in cells:
        if cell.stage == "search" or cell.sample is None:
            continue
        score, study = _objective(cell, store), cell.sample.study
        if score and (study not in best or score > best[study][0]):
            best[study] = score, cell
    return [cell for _, cell in best.values()]


def winners_spec(sweep: str, cells: Sequence[Cell]) -> str:
    """One arm for each study, with every setting spelt out, so that its runs are reused."""
    arms = {}
    for cell in cells:
        left_out = unused(cell.settings) | foreign(cell.settings) | {"seed"}
        settings = {name: v for name, v in cell.settings.flat().items() if name not in left_out}
        evaluate = [_entry(evaluation, cell) for evaluation in cell.evaluations[1:]]
        arms[cell.place] = settings | {"evaluate": evaluate, "resources": vars(cell.resources)}
    spec = {
        "name": f"{sweep[:95]}_best",
        "description": f"The winning settings of the search {sweep}.",
        "seeds": list(cells[0].runs),
        "arms": arms,
    }
    return yaml.dump(
        spec, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def _objective(cell: Cell, store: Store) -> Score | None:
    """A finalist's mean objective, which is its first evaluation, once every seed has ended."""
    trials, name = trials_of([cell], store), cell.evaluations[0].name
    scores = [trial.measured[name].score for trial in trials if name in trial.measured]
    scores += [Score(0, 0) for trial in trials if trial.state == "diverged"]
    return Score.mean(scores) if len(scores) == len(trials) else None


def _entry(evaluation: Evaluation, cell: Cell) -> dict[str, Any]:
    chosen = evaluation.selection
    entry = {
        "name": evaluation.name,
        "data": chosen.data,
        "examples": chosen.count,
        "iterations": evaluation.iterations,
        "rule": evaluation.rule,
        "checkpoint": evaluation.checkpoint,
        "data_source": chosen.source,
    }
    if chosen.stream == "validation":
        del entry["data"]
    elif chosen.part or (
        not isinstance(chosen.data, int) and chosen.data[0] < cell.settings.train_data
    ):
        entry["allow_overlap"] = True
    return entry


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True
