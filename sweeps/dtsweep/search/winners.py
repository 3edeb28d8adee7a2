"""Which samples win a study, and the `best.yaml` that runs them again."""

from collections.abc import Container, Sequence
from typing import Any

import yaml

from dtcore.files import atomic_write
from dtsweep.spec.document import parse
from dtsweep.store.measurements import Evaluation
from dtsweep.store.scores import Score
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Candidate, Finalist, Sweep


def winners(cells: Sequence[Finalist], store: Store) -> list[Finalist]:
    """Return each study's best finalist by the objective. The test examples never affect this."""
    best: dict[str, tuple[Score, Finalist]] = {}
    for cell in cells:
        score, study = objective_of(cell, store), cell.sample.study
        if score and (study not in best or score > best[study][0]):
            best[study] = score, cell
    return [cell for _, cell in best.values()]


def pareto_front(samples: Sequence[Candidate]) -> list[Candidate]:
    """Return the complete samples that no other beats on objective and cost, cheapest first."""
    complete = [cell for cell in samples if cell.sample.state == "complete"]
    scored = [(cell.sample.score, cell) for cell in complete if cell.sample.score]
    front = [(s, cell) for s, cell in scored if not any(o.dominates(s) for o, _ in scored)]
    return [cell for _, cell in sorted(front, key=lambda pair: pair[0].cost or 0)]


def objective_of(cell: Finalist | Candidate, store: Store) -> Score | None:
    """Return the mean objective, once every seed has ended. A seed that diverged scores 0."""
    scores = []
    for trial in trials_of([cell], store):
        for test in cell.objectives:
            if trial.state == "diverged":
                scores.append(test.score([0] * test.iterations, [0], cell.sample.metric))
            elif result := trial.measured.get(test.name):
                scores.append(result.score(cell.sample.metric))
            else:
                return None
    return Score.mean(scores)


def save_winners(sweep: Sweep, store: Store) -> None:
    """Write `best.yaml`, with the winners. With a cost, it has the whole Pareto front."""
    cells = winners(sweep.finalists, store)
    if with_cost := {cell.sample.study for cell in cells if cell.sample.cost}:
        cells = [cell for cell in sweep.finalists if cell.sample.study in with_cost]
    if cells:
        with atomic_write(store.winners_file(sweep.name)) as file:
            file.write(winners_spec(sweep.name, cells).encode())


def winners_spec(sweep: str, cells: Sequence[Finalist]) -> str:
    """Return a spec with an arm for each cell. It states every setting, so that runs are reused.

    What all the arms share goes above them, where a spec that extends this one can change it.
    """
    arms = {cell.name if cell.sample.cost else cell.place: _arm(cell) for cell in cells}
    first, *others = arms.values()
    shared = {n: v for n, v in first.items() if all(n in arm and arm[n] == v for arm in others)}
    sections: dict[str, Any] = {n: shared[n] for n in ("evaluate", "resources") if n in shared}
    spec: dict[str, Any] = {
        "name": f"{sweep[:95]}_best",
        "description": f"The winning settings of the search {sweep}.",
        "seeds": list(cells[0].runs),
        "base": _without(shared, sections),
        "arms": {name: _without(arm, shared) for name, arm in arms.items()},
        **sections,
    }
    return yaml.dump(
        spec, Dumper=_NoAliasDumper, sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def _without(values: dict[str, Any], names: Container[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _arm(cell: Finalist) -> dict[str, Any]:
    settings = _without(cell.settings.flat(), {*cell.net.unused, "seed"})
    if reference := cell.settings.init_from:
        settings["init_from"] = parse(reference.encode(), "init_from").content
    tests = [_test_entry(test, cell) for test in cell.evaluations[len(cell.objectives) :]]
    return settings | {"evaluate": tests, "resources": vars(cell.resources)}


def _test_entry(test: Evaluation, cell: Finalist) -> dict[str, Any]:
    selection = test.selection
    entry: dict[str, Any] = {
        "name": test.name,
        "data": selection.difficulty.as_in_a_spec,
        "examples": selection.count,
        "iterations": "auto" if test.most else test.iterations,
        "checkpoint": test.checkpoint,
        "data_source": selection.source,
        **test.options.to_keys(),
    }
    loops = dict(selection.options).get("loops", 0)
    if loops not in (cell.settings.loops, cell.settings.value("loops")):
        entry["loops"] = loops
    if test.metrics:
        entry["metrics"] = test.metrics
    if selection.skip:  # Only the default `data` takes examples from the middle of a list.
        del entry["data"]
    if test.repeats == "allowed":
        entry["allow_overlap"] = True
    return entry


class _NoAliasDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True
