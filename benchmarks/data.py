"""Importing 3 million Lichess rows, and what 1.5 million puzzles take on disk and in a worker.

`python -m benchmarks.data FILE` takes a Lichess file, and repeats its first 300,000 rows.
"""

import io
import itertools
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import run_module
from dtsweep.datasets.compressed import decompressed, zstd
from dtsweep.store.catalog import Catalog, Content, DataKey

IMPORTED, STORED = 3_000_000, 1_500_000


def repeat_rows(source: Path, target: Path) -> None:
    with source.open("rb") as file, decompressed(file, source) as content:
        header, *rows = itertools.islice(io.TextIOWrapper(content), 1 + 300_000)
    with zstd.open(target, "wt") as written:
        written.writelines(
            itertools.chain([header], itertools.islice(itertools.cycle(rows), IMPORTED))
        )


def use_as_a_worker(root: Path) -> None:
    """Import what a worker imports, and go through every puzzle as an epoch does."""
    import ray  # noqa: F401
    import torch

    import dtsweep.launch.worker  # noqa: F401
    from dtcore.data import training_selections
    from dtcore.devices.transfer import tensors
    from dtcore.problems import settings_for

    settings = settings_for("chess", data_source="half", train_data=STORED)
    for examples in map(Catalog(root).examples, training_selections(settings)):
        for batch in examples.batches(settings.batch_size):
            tensors(batch, torch.device("cpu"))


def main(source: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        repeat_rows(source, folder / "puzzles.csv.zst")
        usage = run_module("dtsweep", "data", "import", "puzzles.csv.zst", "--name=all", cwd=folder)
        print(f"Importing {IMPORTED:,} rows: {usage}", flush=True)

        catalog = Catalog(folder / "data")
        whole = catalog.content(DataKey("all", "chess"))
        ratings = {"ratings": whole.columns["ratings"][:STORED]}
        catalog.add("half", [Content("chess", whole.rows[:STORED], columns=ratings)])
        disk = sum(file.stat().st_size for file in catalog.root.glob("half/chess/*")) / 2**20
        worker = run_module("benchmarks.data", "--worker", str(catalog.root))
        print(f"{STORED:,} puzzles: {disk:.0f} MB on disk. A pass over them: {worker}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--worker", root]:
            use_as_a_worker(Path(root))
        case [file]:
            main(Path(file))
        case _:
            sys.exit(__doc__)
