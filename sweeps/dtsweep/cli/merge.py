"""`dtsweep merge`: bringing other stores and packed sweeps into this one."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from dtsweep.store.folders import Folders, local_folder
from dtsweep.store.merge import Merged, merge
from dtsweep.store.pack import unpacked_store
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import err, out, short_path
from dtsweep.text.words import counted


def merge_stores(paths: Sequence[Path], folders: Folders) -> int:
    """Open every source, and only then merge them. Return the exit status."""
    store = Store(folders.results)
    status = 0
    with ExitStack() as stack:
        sources = [
            stack.enter_context(unpacked_store(path, store))
            if path.is_file()
            else _open(path, store)
            for path in paths
        ]
        for path, source in zip(paths, sources, strict=True):
            merged = merge(source, store)
            _summarise(path if path.is_file() else source.root, merged)
            for name in merged.sweeps.values() if path.is_file() else ():
                _print_next_steps(name, store, folders)
            if merged.left_out:
                status = 1
    return status


def _open(path: Path, target: Store) -> Store:
    source = Store(local_folder(path, "merge"))
    if not source.exists:
        hint = f" Did you mean {path / 'results'}?" if Store(source.root / "results").exists else ""
        raise UserError(f"{path} is not a results folder: it has no store.json.{hint}")
    if source.root.resolve() == target.root.resolve():
        raise UserError(f"{path} is this store itself. Name the one to merge into with --results.")
    return source


def _print_next_steps(name: str, store: Store, folders: Folders) -> None:
    sweep, flags = shlex.quote(name), folders.flags()
    out.print(f"  Its scores are unchecked until you run `dtsweep verify {sweep}{flags}`.")
    if (spec := store.source_folder(name) / "spec.yaml").exists():
        command = f"dtsweep run {shlex.quote(str(short_path(spec)))} --name {sweep}{flags}"
        out.print(
            f"  To extend it, add --set to `{command}`. Beside that spec is requirements.txt."
        )
        if any(spec.parent.rglob("*.py")):
            out.print("  Both commands run the sender's code, so read that first.", style="yellow")


def _summarise(source: Path, merged: Merged) -> None:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in merged.runs.items())
    runs = counted(merged.runs.total(), "run") + (f" ({kinds})" if kinds else "")
    out.print(f"From {short_path(source)}: {counted(len(merged.sweeps), 'sweep')} and {runs}.")
    for name, new_name in merged.sweeps.items():
        if new_name != name:
            out.print(f'  This store has a different "{name}", so that sweep is "{new_name}" here.')
    if merged.other_weights:
        out.print(
            f"  Both stores had trained {counted(merged.other_weights, 'run')} equally far, with "
            "other rounding. This store's copy is kept, and `dtsweep run` makes any test it lacks."
        )
    for reason in merged.left_out:
        err.print(f"  Left out: {reason}", style="yellow")
