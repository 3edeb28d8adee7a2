"""Running a spec after the spec that its `init_from` names, with one command."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dtsweep.cells.init_from import ParentToRunError
from dtsweep.plan.make_plan import Plan, plan_for
from dtsweep.store.folders import Folders
from dtsweep.text.errors import UserError


def stages(
    spec: str,
    sets: Sequence[str],
    name: str | None,
    only: Sequence[str],
    folders: Folders,
    *,
    debug: bool = False,
    children: tuple[str, ...] = (),
) -> Iterator[Plan]:
    """Yield the plans in order. Run each before asking for the next, which needs its runs."""
    tried = set()
    while True:
        try:
            plan = plan_for(spec, sets, name, only, folders, debug=debug)
        except ParentToRunError as error:
            parent = error
        else:
            yield plan
            return
        if parent.sweep in children:
            raise UserError(f"Through `init_from`, {parent.spec} starts from itself.")
        if parent.sweep in tried:
            raise UserError(parent.cause)
        tried.add(parent.sweep)
        beside = Path(spec).parent / parent.spec
        yield from stages(
            str(beside) if beside.is_file() else parent.spec,
            [f"seeds={parent.seeds}"],
            parent.sweep,
            (),
            folders,
            debug=debug,
            children=(*children, parent.sweep),
        )
