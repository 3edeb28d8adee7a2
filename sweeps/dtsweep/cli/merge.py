"""`dtsweep merge`: other stores and packed sweeps into this one."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from dtsweep.store.folders import local_folder
from dtsweep.store.merge import Merged, merge
from dtsweep.store.pack import unpacked
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import err, out, short
from dtsweep.text.words import counted


def merge_stores(paths: Sequence[Path], store: Store) -> int:
    """Returns the exit status."""
    complete = True
    with ExitStack() as stack:
        others = [
            stack.enter_context(unpacked(path, store)) if path.is_file() else _other(path, store)
            for path in paths
        ]
        for path, other in zip(paths, others, strict=True):
            merged = merge(other, store)
            _summarise(path if path.is_file() else other.root, merged)
            complete &= not merged.left_out
    return 0 if complete else 1


def _other(path: Path, store: Store) -> Store:
    other = Store(local_folder(path, "merge"))
    if not other.exists:
        hint = f" Did you mean {path / 'results'}?" * Store(other.root / "results").exists
        raise UserError(f"{path} is not a results folder: it has no store.json.{hint}")
    if other.root.resolve() == store.root.resolve():
        raise UserError(f"{path} is this store itself. Name the one to merge into with --results.")
    return other


def _summarise(source: Path, merged: Merged) -> None:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in merged.runs.items())
    runs = counted(merged.runs.total(), "run") + f" ({kinds})" * bool(kinds)
    out.print(f"From {short(source)}: {counted(len(merged.sweeps), 'sweep')} and {runs}.")
    for name, new_name in merged.sweeps.items():
        if new_name != name:
            out.print(
                f'  Its "{name}" is another sweep than this store\'s, and is "{new_name}" here.'
            )
    if merged.other_weights:
        out.print(
            f"  Both stores had trained {counted(merged.other_weights, 'run')} equally far, with "
            "other rounding. This store's copy is kept, and `dtsweep run` makes any test it lacks."
        )
    for reason in merged.left_out:
        err.print(f"  Left out: {reason}", style="yellow")
