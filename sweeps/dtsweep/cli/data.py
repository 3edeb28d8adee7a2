"""`dtsweep data`: importing and listing data sets."""

import json
from pathlib import Path

from rich.progress import Progress

from dtsweep.cli.terminal import err, out, print_table, short
from dtsweep.datasets.catalog import Catalog, DataSet, check_name
from dtsweep.datasets.text import is_text, read_text
from dtsweep.errors import UserError
from dtsweep.words import counted


def import_data(
    path: Path, name: str, problem: str | None, catalog: Catalog, *, skip_bad_rows: bool
) -> None:
    check_name(name)
    if not path.is_file():
        raise UserError(f"{path} is not a file. Name a Lichess puzzle file, or a text.")
    if problem == "text" or (problem is None and is_text(path)):
        added = catalog.add(name, "text", read_text(path))
        out.print(f"Imported {counted(added.examples, 'byte')} of text.")
    else:
        added = _import_puzzles(path, name, catalog, skip_bad_rows)
    out.print(f"Use them with `data_source: {name}`. Fingerprint: {added.fingerprint}")


def _import_puzzles(path: Path, name: str, catalog: Catalog, skip_bad_rows: bool) -> DataSet:
    from dtsweep.datasets.lichess import read_puzzles

    with Progress(console=err) as bar, bar.open(path, "rb", description="Reading puzzles") as file:
        puzzles = read_puzzles(file, path, skip_bad_rows=skip_bad_rows)
    added = catalog.add(name, "chess", puzzles.rows, ratings=puzzles.ratings)
    rated = f"rated {puzzles.ratings[0]} to {puzzles.ratings[-1]}"
    skipped = f", and skipped {counted(puzzles.skipped, 'bad row')}" if puzzles.skipped else ""
    out.print(f"Imported {counted(added.examples, 'puzzle')}, {rated}{skipped}.")
    return added


def list_data(catalog: Catalog, *, as_json: bool) -> None:
    data_sets = catalog.data_sets()
    if as_json:
        print(json.dumps([vars(each) for each in data_sets]))
    elif data_sets:
        rows = ([d.name, d.problem, f"{d.examples:,}", d.fingerprint] for d in data_sets)
        print_table(["Name", "Problem", ">Examples", "Fingerprint"], rows)
    else:
        out.print(f"Nothing is imported in {short(catalog.root)}. Sums and mazes need no import.")
