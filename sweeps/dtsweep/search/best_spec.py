"""`best.yaml`: the search's own spec, with its winners' values in place of the search.

It reads as a person would write it, so that a spec which extends it can change any part.
"""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from dtcore.files import atomic_write
from dtsweep.search.winners import winners
from dtsweep.spec.document import as_yaml, parse
from dtsweep.spec.values import as_list
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import DEFAULT_ARM, Finalist, Sweep
from dtsweep.text.words import assignments, show

SECTIONS = ("evaluate", "probes", "resources")
"""An arm may have these for itself."""
NAMING_CELLS = ("labels", "order", "colors")


def save_best_spec(sweep: Sweep, store: Store) -> None:
    """Write the winners. With a cost, they are the whole Pareto front."""
    with_cost = [cell for cell in sweep.finalists if cell.sample.cost]
    if cells := with_cost or winners(sweep.finalists, store):
        with atomic_write(store.winners_file(sweep.name)) as file:
            file.write(best_spec(sweep, cells).encode())


def best_spec(sweep: Sweep, cells: Sequence[Finalist]) -> str:
    """What all the winners share goes above the arms, and a single unnamed winner needs no arm."""
    written = sweep.spec
    names = [cell.name if cell.sample.cost else cell.place for cell in cells]
    arms = {name: _values(cell, written) for name, cell in zip(names, cells, strict=True)}
    first, *others = arms.values()
    shared = {n: v for n, v in first.items() if all(n in arm and arm[n] == v for arm in others)}
    base, variables = _without(shared, SECTIONS), dict(written.get("variables") or {})
    for name in variables.keys() & base.keys():
        if not base[name].startswith("="):  # The section `variables` takes no formulas.
            variables[name] = base.pop(name)
    report = written.get("report") or {}
    if names != [cell.arm for cell in cells]:
        report = _without(report, NAMING_CELLS)
    spec = {
        "name": f"{sweep.name[:95]}_best",
        "variables": variables,
        "base": base,
        "arms": {} if names == [DEFAULT_ARM] else {n: _without(arms[n], shared) for n in arms},
        "baseline": _baseline(sweep, cells, names),
        "seeds": [str(seed) for seed in cells[0].runs if all(seed in cell.runs for cell in cells)],
        **{name: shared.get(name) for name in SECTIONS},
        "keep_epochs": written.get("keep_epochs"),
        "report": report,
    }
    sections = (_section(name, content) for name, content in spec.items() if content)
    heading = f"# What the search {sweep.name} chose. A spec that extends this reuses its runs."
    return "\n".join([heading, *sections, ""])


def _values(cell: Finalist, written: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings, variables and sections of the cell, as the spec wrote or drew them."""
    ablated = [name for name in written.get("ablate") or () if _ablates(cell, name)]
    arm_name = written.get("baseline") if ablated else cell.arm
    arm = dict((written.get("arms") or {}).get(arm_name) or {})
    arm.pop("grid", None)
    if isinstance(arm.get("space"), dict):
        del arm["space"]
    values = {name: written[name] for name in SECTIONS if written.get(name)}
    resources = (written.get("resources") or {}) | (arm.get("resources") or {})
    values |= (written.get("base") or {}) | arm | ({"resources": resources} if resources else {})
    if "evaluate" in values:  # In its long form, so that `--set evaluate.0.examples=50` works.
        tests = as_list(values["evaluate"])
        values["evaluate"] = [test if isinstance(test, dict) else {"data": test} for test in tests]
    chosen = cell.values((*ablated, *cell.axes, *cell.sample.parameters)) | written.get("--set", {})
    return values | {name: _as_written(name, value) for name, value in chosen.items()}


def _ablates(cell: Finalist, name: str) -> bool:
    return cell.arm == assignments(cell.values((name,)))


def _as_written(name: str, value: Any) -> Any:
    if name == "init_from" and value:
        return parse(value.encode(), name).content
    if isinstance(value, tuple | list):
        return list(map(show, value))
    return None if value is None else show(value)


def _baseline(sweep: Sweep, cells: Sequence[Finalist], names: Sequence[str]) -> str | None:
    """Name the arm that `ablate` would change, and that the others are compared with."""
    of_baseline = (
        name for name, cell in zip(names, cells, strict=True) if cell.arm == sweep.baseline
    )
    return None if names == [DEFAULT_ARM] else next(of_baseline, names[0])


def _section(name: str, content: Any) -> str:
    """Write a section with a line for each of its settings, arms or tests."""

    def in_one_line(value: Any) -> str:
        return as_yaml(value, default_flow_style=True, width=10**6)[1:-1]

    if name in ("base", "arms"):
        return "\n  ".join([f"{name}:", *(in_one_line({k: v}) for k, v in content.items())])
    if name in ("evaluate", "probes") and isinstance(content, list):
        return "\n  - ".join([f"{name}:", *(in_one_line([entry]) for entry in content)])
    return in_one_line({name: content})


def _without(values: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}
