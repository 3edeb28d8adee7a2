"""Which finalist won each study, and the spec that runs it again."""

from collections.abc import Sequence
from typing import Any

import yaml

from dtcore.files import replacing
from dtsweep.spec.document import parse
from dtsweep.store.records import Candidate, Evaluation, Finalist, Sweep
from dtsweep.store.scores import Score
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store


def winners(cells: Sequence[Finalist], store: Store) -> list[Finalist]:
    """Each study's best finalist, by the objective. The test examples play no part."""
    best: dict[str, tuple[Score, Finalist]] = {}
    for cell in cells:
        score, study = objective_of(cell, store), cell.sample.study
        if score and (study not in best or score > best[study][0]):
            best[study] = score, cell
    return [cell for _, cell in best.values()]


def chosen(cells: Sequence[Finalist], store: Store) -> list[Finalist]:
    """The winners; with a cost, every finalist, because those are the Pareto front."""
    best = winners(cells, store)
    studies = {cell.sample.study for cell in best if cell.sample.cost}
    return [cell for cell in cells if cell.sample.study in studies] if studies else best


def save_winners(sweep: Sweep, store: Store) -> None:
    """Write the sweep's `best.yaml`, if it has a winner."""
    if best := chosen(sweep.finalists, store):
        with replacing(store.winners_file(sweep.name)) as file:
            file.write(winners_spec(sweep.name, best).encode())


def winners_spec(sweep: str, cells: Sequence[Finalist]) -> str:
    """One arm for each cell. Every setting is spelt out, so that its runs are reused.

    What all the arms share stands above them, where a spec that extends this one can change it.
    """
    arms: dict[str, dict[str, Any]] = {}
    for cell in cells:
        left_out = {*cell.net.unused, "seed"}
        settings = {name: v for name, v in cell.settings.flat().items() if name not in left_out}
        evaluate = [
            _entry(evaluation, cell) for evaluation in cell.evaluations[len(cell.objectives) :]
        ]
        if reference := cell.settings.init_from:
            settings["init_from"] = parse(reference.encode(), "init_from").content
        name = cell.name if cell.sample.cost else cell.place
        arms[name] = settings | {"evaluate": evaluate, "resources": vars(cell.resources)}
    first, *others = arms.values()
    shared = {n: v for n, v in first.items() if all(n in own and own[n] == v for own in others)}
    sections: dict[str, Any] = {
        name: shared[name] for name in ("evaluate", "resources") if name in shared
    }
    spec: dict[str, Any] = {
        "name": f"{sweep[:95]}_best",
        "description": f"The winning settings of the search {sweep}.",
        "seeds": list(cells[0].runs),
        "base": {name: value for name, value in shared.items() if name not in sections},
        "arms": {
            arm: {n: v for n, v in own.items() if n not in shared} for arm, own in arms.items()
        },
    }
    spec.update(sections)
    return yaml.dump(
        spec, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def objective_of(cell: Finalist | Candidate, store: Store) -> Score | None:
    """A finalist's mean objective, once every seed has ended. One that diverged solves nothing."""
    sample, scores = cell.sample, []
    for trial in trials_of([cell], store):
        for test in cell.objectives:
            if trial.state == "diverged":
                scores.append(test.score([0] * test.iterations, [0], sample.metric))
            elif measured := trial.measured.get(test.name):
                scores.append(measured.score(sample.metric))
            else:
                return None
    return Score.mean(scores)


def _entry(evaluation: Evaluation, cell: Finalist) -> dict[str, Any]:
    chosen = evaluation.selection
    entry: dict[str, Any] = {
        "name": evaluation.name,
        "data": chosen.difficulty.as_in_a_spec,
        "examples": chosen.count,
        "iterations": "auto" if evaluation.most else evaluation.iterations,
        "checkpoint": evaluation.checkpoint,
        "data_source": chosen.source,
        **evaluation.options.to_keys(),
    }
    if (loops := dict(chosen.options).get("loops", 0)) not in (
        cell.settings.loops,
        cell.settings.value("loops"),
    ):
        entry["loops"] = loops
    if evaluation.metrics:
        entry["metrics"] = evaluation.metrics
    if chosen.skip:  # Only the default takes examples from the middle of a list.
        del entry["data"]
    if evaluation.repeats == "allowed":
        entry["allow_overlap"] = True
    return entry


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True
